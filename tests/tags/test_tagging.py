"""Tags from a tiny SigLIP: in Python, from `caption`, and as a decoder's input."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from kerascap import Captioner, Settings, train
from kerascap.data import load_data, load_image
from kerascap.decoders import MergeDecoder
from kerascap.export import export_saved_model, export_tflite
from kerascap.features import siglip
from kerascap.features.siglip import Siglip, resized
from kerascap.inference import open_model
from kerascap.tags import Tagger, TagTokens
from kerascap.text import Vocabulary
from tests.tagged import assert_same_evidence

pytestmark = pytest.mark.slow
MINE = ["=dog", "cat", "a red square", "猫", "blue; green"]


@pytest.fixture
def photos(scenes):
    return [example.path for example in load_data(scenes).split("test")[:3]]


def nearest(photo, count):
    scores = Siglip().texts(MINE) @ Siglip().photos([photo])[0]
    return [MINE[n] for n in np.argsort(-scores)[:count]]


def test_a_users_list_is_ranked_by_cosine_and_encoded_once(small_siglip, photos, monkeypatch):
    expected = nearest(photos[0], 5)
    assert Tagger(9, MINE).tags(photos[0]) == expected
    monkeypatch.delattr(Siglip, "texts")
    assert Tagger(2, iter(MINE)).tags(Image.open(photos[0])) == expected[:2]


def test_the_command_prints_tags_and_adds_them_to_a_table(
    small_nouns, small_run, photos, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(photos[0], "a.png")
    Path("mine.txt").write_text("\r\n".join(MINE), "utf-8-sig")
    expected = nearest(photos[0], 2)

    def caption(*flags):
        return cli("caption", "a.png", "--model", small_run.folder, *flags)

    mine = "--tags", 2, "--tag-list", "mine.txt"
    assert caption(*mine).stdout.splitlines()[1] == f"    tags: {'; '.join(expected)}"
    assert "tags" not in json.loads(caption("--json", "--out", "t.csv").stdout)
    assert json.loads(caption("--json", "--out", "t.csv", *mine).stdout)["tags"] == expected
    assert caption("--json", "--out", "t.csv", *mine).stdout == ""
    shipped = json.loads(caption("--json", "--out", "t.csv", "--tags", 3).stdout)["tags"]
    assert len(set(shipped) & set(small_nouns.words)) == 3
    (row,) = csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())
    assert row["tags"] == "; ".join(shipped)
    assert caption("--tag-list", "mine.txt").exit_code == caption("--tags", 0).exit_code == 2
    absent = caption("--tags", 1, "--tag-list", "nowhere.txt")
    assert absent.exit_code == 1 and "nowhere.txt" in absent.stderr
    assert "only the caption" in " ".join(caption("--tags", 1, "--sidecars").stderr.split())


@pytest.mark.parametrize("old", [7, 16, 37])
def test_resizing_is_pillows(old):
    pixels = np.random.default_rng(0).integers(0, 256, (2, old, old, 3), np.uint8)
    expected = [load_image(image, 16) for image in pixels]
    np.testing.assert_allclose(np.int32(resized(tf.constant(pixels), 16)), expected, atol=1)


def test_tokens_are_the_tags_in_each_vocabulary(small_nouns, photos):
    provider, tagger = TagTokens(count=4, length=3), Tagger(4)
    pixels = tf.constant(np.stack([load_image(photo) for photo in photos]))
    for extra in ("", "an extra caption"):
        vocabulary = Vocabulary.learn([extra, *small_nouns.words], min_count=1)
        tokens = provider.read(photos, 0, vocabulary)
        assert tokens.shape == (3, 4, 3) and (tokens[:, :, 2] == vocabulary.special.pad).all()
        assert [list(map(vocabulary.decode, row)) for row in tokens] == list(
            map(tagger.tags, photos)
        )
        np.testing.assert_array_equal(provider.compute(pixels, vocabulary), tokens)


class TagDecoder(MergeDecoder):
    needs = (TagTokens(2, 2),)

    def encode(self, features, training, tags):
        vector = super().encode(features, training)["vector"]
        return {"vector": vector + 5 * self.embedding(tags[:, 0, 0])}


def test_both_exports_hold_siglip_and_the_nouns(small_nouns, small_settings, photos, tmp_path):
    own = {"decoder": TagDecoder, "decoder_options": {"units": 16}, "epochs": 2, "rl_epochs": 0}
    model = Captioner.load(train(replace(small_settings, **own), tmp_path / "run").folder)
    expected = model.describe(photos)
    for export, name in [(export_tflite, "m.tflite"), (export_saved_model, "served")]:
        found = open_model(export(model, tmp_path / name)).describe(photos)
        assert [c.text for c in found] == [c.text for c in expected]
        assert [c.score for c in found] == pytest.approx([c.score for c in expected], abs=0.05)


def test_the_shipped_nouns_find_what_real_captions_name(real_data):
    tagger, examples = Tagger(5), load_data(real_data / "coco-sample").examples[:6]
    named = [
        any(tag.split()[-1] in " ".join(example.captions) for tag in tagger.tags(example.path))
        for example in examples
    ]
    assert sum(named) >= 5


def test_the_tagged_decoder_trains_without_captions_and_exports(
    small_nouns, smolvlm_folder, scenes, photos, tmp_path
):
    quick = {"batch_size": 65, "max_length": 4, "samples": 2, "beam": 1}
    own = {"decoder": "smolvlm-tags", "encoder": str(smolvlm_folder), "epochs": 1, "rl_epochs": 0}
    start = train(Settings(scenes, **own, **quick), tmp_path / "start").folder
    shutil.copytree(photos[0].parent, tmp_path / "photos", ignore=shutil.ignore_patterns("*.txt"))
    alone = Settings(tmp_path / "photos", init=start, reward="siglip", **quick)
    model = Captioner.load(train(alone, tmp_path / "run").path("last"))
    lite = open_model(export_tflite(model, tmp_path / "m.tflite"))
    expected = [(c.text, pytest.approx(c.score, abs=0.05)) for c in model.describe(photos)]
    assert lite.describe(photos) == expected
    assert_same_evidence(lite.evidence(photos[0]), model.evidence(photos[0]))


def test_captioning_loads_siglip_once_and_caches_no_photo(small_nouns, photos, monkeypatch):
    monkeypatch.setattr(siglip, "extract_features", None)
    vocabulary = Vocabulary.learn(small_nouns.words, min_count=1)
    assert TagTokens(2, 2).read(photos, 0, vocabulary).shape == (3, 2, 2)
    assert Siglip().encoder is Siglip().encoder
