"""The LiteRT graphs that are written without TensorFlow, against the Keras networks."""

import numpy as np
import pytest
import tensorflow as tf

from kerascap import Captioner
from kerascap.data import load_image, sample_scenes
from kerascap.decoders import TaggedSmolVLMDecoder
from kerascap.decoders.smolvlm_base import SmolVLM
from kerascap.encoders import load_encoder
from kerascap.errors import InputError
from kerascap.features.siglip import Siglip
from kerascap.formats import Search
from kerascap.formats.domain import Domain
from kerascap.formats.search import IMPOSSIBLE
from kerascap.inference import open_model
from kerascap.inference.asking import answer
from kerascap.litert.runner import Runner
from kerascap.litert.siglip import photo_vector
from kerascap.litert.smolvlm import LiteSmolVLM
from tests.small_smolvlm import WIDTH
from tests.tagged import assert_same_evidence

SCENES = list(sample_scenes(3))


def test_int8_is_near_the_plain_product_for_any_number_of_rows():
    random = np.random.default_rng(0)
    weight = (random.normal(size=(40, 64)) * np.logspace(-3, 1, 40)[:, None]).astype("f4")
    run = Runner("a test", "product", lambda graph: {"y": graph.input("x", 1, 64).dense(weight)})
    for rows in (30, 1, 5):
        x = random.normal(size=(rows, 64))
        errors = np.abs(run(x=x)["y"] - x @ weight.T) / np.linalg.norm(weight, axis=1)
        assert 1e-4 < errors.max() < 0.05
        np.testing.assert_array_equal(run(x=x[:1])["y"], run(x=x)["y"][:1])


def test_masked_entries_change_no_bit_of_an_ordered_softmax():
    def build(graph):
        return {"y": graph.input("x", 1, 1, 2).ordered_softmax(graph.input("ones", 1, 2, 1))}

    run, x = Runner("a test", "softmax", build), np.random.default_rng(0).normal(size=(2, 9, 95))
    alone = run(x=x, ones=np.ones((2, 95, 1)))["y"]
    np.testing.assert_allclose(alone, tf.nn.softmax(x), rtol=1e-5)
    places = np.sort(np.random.default_rng(1).permutation(400)[:95])
    among_others = np.full((2, 9, 400), IMPOSSIBLE)
    among_others[:, :, places] = x
    found = run(x=among_others, ones=np.ones((2, 400, 1)))["y"]
    np.testing.assert_array_equal(found[:, :, places], alone)


def test_siglips_vector_is_that_of_keras(small_siglip):
    expected = Siglip().photos(SCENES, precision=None)
    np.testing.assert_allclose(list(map(photo_vector, SCENES)), expected, atol=2e-3)


def test_the_image_tokens_are_those_of_keras(small_siglip, smolvlm_folder):
    base, pixels = LiteSmolVLM(SmolVLM(str(smolvlm_folder), 2).spec), load_image(SCENES[0], 16)
    expected = load_encoder(str(smolvlm_folder), grid=2)(tf.constant(pixels[None]))[0, 1:]
    np.testing.assert_allclose(base.embedded(pixels, [])[base.image_tokens], expected, atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("beam", "adapt_prefix"), [(1, False), (3, True)])
def test_a_tagged_model_captions_as_in_keras(
    beam, adapt_prefix, small_nouns, smolvlm_folder, tmp_path, monkeypatch
):
    base, random = SmolVLM(str(smolvlm_folder), 2), np.random.default_rng(0)
    options = {"base": base.name, "prompt": "a dog", "rank": 2, "adapt_prefix": adapt_prefix}
    decoder = TaggedSmolVLMDecoder.for_vocabulary(base.vocabulary, (5, WIDTH), **options)
    for weight in decoder.trainable_weights:
        weight.assign(random.normal(0, 0.3, weight.shape))
    model = Captioner(decoder, base.vocabulary, base.spec, Search(beam, 1.0, 8, 1.0, True))
    vectors = Siglip().photos(list(sample_scenes(12, seed=1)), precision=None)
    model.domain = Domain.fit(vectors, vectors)._replace(limits=np.array([0, 2.0]))
    model.save(tmp_path / "model")
    photos = [load_image(scene, model.image_size) for scene in SCENES]
    expected = [(c.text, pytest.approx(c.score, abs=0.05)) for c in model.describe(photos)]
    opened = open_model(tmp_path / "model")
    assert opened.describe(photos) == expected and opened._keras is None
    assert_same_evidence(opened.evidence(photos[0]), model.evidence(photos[0]))
    network = opened.as_keras_model()
    network.export(tmp_path / "graph", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "graph")
    tokens = loaded.serve(np.stack(photos)).numpy().tolist()
    assert list(map(base.vocabulary.decode, tokens)) == [text for text, _ in expected]
    maps = opened.attention_maps(photos[0], "a red dog")
    assert [word for word, _ in maps] == ["a", "red", "dog"]
    assert maps[0].cells.shape == (2, 2) and not np.allclose(maps[0].cells, maps[2].cells)
    monkeypatch.setattr("kerascap.litert.runner.INT8", True)
    opened = open_model(tmp_path / "model")
    assert opened.describe(photos) == list(map(opened.describe, photos))


def test_a_long_prompt_is_read_in_parts_and_a_longer_one_refused(
    small_siglip, smolvlm_folder, monkeypatch
):
    base = LiteSmolVLM(SmolVLM(str(smolvlm_folder), 2).spec)
    x = base.llama.embeddings(list(range(5, 25)))
    whole = base.language_model.read(x).logits
    monkeypatch.setattr("kerascap.litert.llama._TOKENS_AT_ONCE", 7)
    np.testing.assert_allclose(base.language_model.read(x).logits, whole, atol=1e-4)
    with pytest.raises(InputError, match="900 tokens"):
        answer(base, SCENES[0], "猫" * 300)
