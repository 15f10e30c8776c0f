"""A model's record of the photos that it learnt from."""

import base64
import json
from pathlib import Path

import pytest

from kerascap.data import CaptionSet, Example
from kerascap.data.provenance import FINGERPRINT_BYTES
from kerascap.data.trained_on import found_in, packed, public, record_of
from kerascap.errors import InputError
from kerascap.formats.model_folder import find_model
from kerascap.formats.training_photos import stored_record


@pytest.fixture
def example(tmp_path_factory):
    def make(name, content=None, caption="a dog", split="test"):
        path = tmp_path_factory.mktemp("photo") / Path(name).name
        if content:
            path.write_text(content)
        return Example(name, name, path, (caption,), split)

    return make


def test_a_photo_is_known_by_its_bytes_and_not_by_its_name_or_captions(example):
    record = record_of([example("1.jpg", "ant")], start=record_of([example("2.jpg", "bee")]))
    others = [example("1.jpg", "cow"), example("x.png", "ant", "other"), example("y.png", "bee")]
    assert found_in(record, others) == {"x.png", "y.png"}


@pytest.mark.parametrize(("then", "now"), [(None, None), ("ant", None), (None, "ant")])
def test_without_its_photo_an_image_is_known_by_its_name_and_captions(example, then, now):
    record = record_of([example("1.jpg", then), example("2.jpg", then and "bee")])
    others = [example("1.jpg", now), example("2.jpg", now and "cow", "a cow"), example("3.jpg")]
    assert found_in(record, others) == {"1.jpg"}


def test_a_public_photo_is_known_under_each_of_its_sets_names(example):
    record = packed([public("000000000042.webp"), public("1000_ab12cd.jpg")])
    same = ["val2014/COCO_val2014_000000000042.jpg", "000000000042.jpg", "Images/1000_ab12cd.jpg"]
    assert found_in(record, [example(n, n) for n in [*same, "42.jpg", "1000.jpg"]]) == set(same)


def test_only_a_held_out_score_leaves_such_photos_out(example):
    data = CaptionSet((example("a", split="train"), example("b"), example("c")))
    scored = data.for_scoring("test", trained_on={"a", "b"})
    assert [e.name for e in scored.examples] == ["a", "c"]
    assert scored.left_out == {"trained_images": 1}
    for split in ("train", "all"):
        assert data.for_scoring(split, trained_on={"a", "b"}).examples == data.examples
    with pytest.raises(InputError, match="learnt from 2 of its images"):
        data.for_scoring("test", trained_on={"b", "c"})


@pytest.mark.parametrize(("name", "by_content"), [("general", 1183), ("general-small", 12_166)])
def test_a_shipped_coco_models_record_is_that_of_its_card(name, by_content):
    ids = json.loads((find_model(name) / "coco-ids.json").read_text())
    names = [f"{number:012}.jpg" for number in ids["train"] + ids.get("teacher", [])]
    marks = base64.b64decode(stored_record(find_model(name)))
    found = {
        marks[n : n + FINGERPRINT_BYTES].hex() for n in range(0, len(marks), FINGERPRINT_BYTES)
    }
    assert found >= set(map(public, names))
    assert len(found) == len(names) + by_content


@pytest.mark.parametrize("name", ["flickr8k-small", "flickr8k-best", "flickr8k-policy"])
def test_a_shipped_flickr8k_models_record_is_the_training_split(name, real_data):
    names = (real_data / "flickr8k" / "Flickr_8k.trainImages.txt").read_text().split()
    assert stored_record(find_model(name)) == packed(map(public, names))
