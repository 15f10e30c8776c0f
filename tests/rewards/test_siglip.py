from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from kerascap.data import sample_scenes
from kerascap.encoders.presets import BUILT_IN, PRESETS
from kerascap.errors import InputError
from kerascap.features.batches import Batch, TrainingSet
from kerascap.features.siglip import Siglip
from kerascap.rewards import SiglipReward, TagsReward
from kerascap.text import Vocabulary
from tests.small_smolvlm import small_smolvlm

pytestmark = pytest.mark.usefixtures("small_siglip")
CAPTIONS = [["A red dog.", "a red  DOG", "a blue circle"], ["a cat and a dog", "café", "a"]]


@pytest.mark.parametrize("tokenizer", ["word", "cased", "pretrained"])
def test_the_reward_is_ten_times_the_cosine_with_any_vocabulary(tokenizer, smolvlm_folder):
    texts, siglip = sum(CAPTIONS, []), Siglip()
    if tokenizer == "pretrained":
        vocabulary = small_smolvlm(smolvlm_folder)[1]
    else:
        vocabulary = Vocabulary.learn(texts, tokenizer, min_count=1)
    photos = siglip.photos(list(sample_scenes(2)))
    samples = TrainingSet(photos, CAPTIONS, vocabulary).references(np.arange(2))
    batch = Batch(photos, inputs={"siglip": photos}).with_special(vocabulary.special)
    paid = SiglipReward(vocabulary.piece_bytes)(tf.constant(samples, tf.int32), batch).numpy()
    cosines = np.einsum("icw,iw->ic", siglip.texts(texts).reshape(2, 3, -1), photos)
    np.testing.assert_allclose(paid, 10 * cosines, atol=1e-4)
    assert paid[0, 0] == paid[0, 1] != paid[0, 2]


def test_each_distinct_caption_is_computed_once(monkeypatch):
    tower, rows = Siglip().text_tower, []
    network = tower._network
    counting = SimpleNamespace(vectors=lambda x: rows.append(len(x)) or network.vectors(x))
    monkeypatch.setattr(tower, "_network", counting)
    assert tower(tf.constant(CAPTIONS[0] * 2)).shape[0] == 6 and rows == [2]


def test_any_text_has_a_unit_vector():
    vectors = Siglip().texts(["", "dog " * 500, "\ud800 狗"])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_file_has_the_vector_of_its_pixels(tmp_path):
    [scene] = sample_scenes(1)
    Image.fromarray(np.asarray(scene)).save(tmp_path / "a.png")
    np.testing.assert_allclose(Siglip().photos([tmp_path / "a.png"]), Siglip().photos([scene]))


def test_a_batch_without_the_photos_vectors_is_refused():
    with pytest.raises(InputError, match="needs the input 'siglip'"):
        SiglipReward([b"a"])(tf.zeros([1, 1, 1], tf.int32), Batch(None))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [SiglipReward, TagsReward])
def test_a_replica_that_gets_no_image_is_paid_in_the_samples_shape(kind, small_nouns):
    reward, width = kind([b" a"] * 9), small_nouns.vectors.shape[1]

    @tf.function(input_signature=[tf.TensorSpec([None, 2, None], tf.int32)])
    def paid(samples):
        photos = tf.ones([tf.shape(samples)[0], width])
        return reward(samples, Batch(photos, inputs={"siglip": photos}))

    assert paid(tf.zeros([0, 2, 5], tf.int32)).shape == (0, 2)


def test_a_failed_download_gives_a_way_out_that_reaches_siglip(monkeypatch, tmp_path):
    def offline(*args, **options):
        raise OSError("offline")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setitem(PRESETS.data, "siglip", replace(BUILT_IN["siglip"], size=16))
    Image.new("RGB", (9, 9), "teal").save(photo := tmp_path / "a.png")
    siglip = Siglip()
    for use in lambda: siglip.encoder, lambda: siglip.texts([]), lambda: siglip.photos([photo]):
        with pytest.raises(InputError, match=r"Could not download.*HF_HUB_CACHE") as refused:
            use()
        assert "--encoder-weights" not in str(refused.value)


def test_only_the_best_tag_that_is_named_pays(small_nouns):
    photo = Siglip().photos(list(sample_scenes(1)))
    first, second, *_, fifth, sixth = (
        small_nouns.words[n] for n in small_nouns.nearest(photo, 6)[0]
    )
    texts = [f"A {first}, {first}.", f"{second}s and {fifth}", f"{sixth} x{first}", "A Fire-engine"]
    vocabulary = Vocabulary.learn(texts, "cased", min_count=1)
    samples = tf.constant(TrainingSet(photo, [texts], vocabulary).references(np.arange(1)), "int32")
    reward, batch = TagsReward(vocabulary.piece_bytes), Batch(photo, inputs={"siglip": photo})
    np.testing.assert_allclose(reward(samples, batch)[0, :3], [1, 1 / 2, 0], atol=1e-6)
    engine = small_nouns.vectors[[small_nouns.words.index("fire engine")]]
    assert reward(samples, batch._replace(inputs={"siglip": engine}))[0, 3] == 1


def test_two_like_tags_named_as_two_things_cost(small_nouns, monkeypatch):
    monkeypatch.setattr("kerascap.rewards.tags._ALIKE", -1.0)
    photo = small_nouns.vectors[[small_nouns.words.index("fire engine")]]
    other = small_nouns.words[small_nouns.nearest(photo, 2)[0, 1]]
    texts = [f"a fire engine and a {other}", f"a {other} fire engine", f"a {other} and a bus"]
    vocabulary = Vocabulary.learn(texts, min_count=1)
    samples = tf.constant(TrainingSet(photo, [texts], vocabulary).references(np.arange(1)), "int32")
    batch = Batch(photo, samples, inputs={"siglip": tf.constant(photo)})
    assert TagsReward(vocabulary.piece_bytes)(samples, batch).numpy().tolist() == [[-1, 1, 0.5]]
