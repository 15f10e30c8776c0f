import json
import re

import numpy as np
import pytest
from PIL import Image

from kerascap import Captioner
from kerascap.data import load_data
from kerascap.formats.model_folder import Description, shipped_models
from kerascap.metrics import Scorer
from kerascap.runs.settings_file import read_settings

SHIPPED = shipped_models()
# What release 0.1.0 wrote for two images of random features.
RELEASED = {
    "flickr8k-best": [
        ("a man is standing in the air", -2.809),
        ("a man in a black shirt is in the air", -5.148),
    ],
    "flickr8k-policy": [
        ("a little boy is standing in front of a display", -3.72),
        ("a brown dog is standing in the grass", -2.783),
    ],
    "flickr8k-small": [
        ("a black and white dog is standing in front of a blue building", -5.479),
        ("a black and white dog is standing in front of a white building", -4.002),
    ],
}


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_is_small_and_has_its_card(name):
    folder = SHIPPED[name]
    assert sum(file.stat().st_size for file in folder.glob("*.safetensors")) <= 20_000_000
    terms = "research and education" if name in RELEASED else "NonCommercial"
    assert terms in (folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize("name", [*RELEASED, "general"])
def test_a_shipped_models_settings_are_its_own(name):
    folder = SHIPPED[name]
    about, settings = Description.read(folder), read_settings(folder / "settings.json")
    assert (settings.encoder, settings.decoder) == (about.encoder.name, about.decoder)
    assert settings.data.data == ("flickr8k" if name in RELEASED else "coco-subset")
    assert settings.search == about.search


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_model_keeps_its_captions(name):
    model = Captioner.load(name)
    features = np.random.default_rng(0).normal(size=(2, *model.decoder.feature_shape))
    expected = [(text, pytest.approx(score, abs=0.002)) for text, score in RELEASED[name]]
    assert model.describe_features(features) == expected


@pytest.mark.slow
def test_general_writes_a_sentence_of_a_real_photo(real_data):
    model = Captioner.load()
    photo = sorted((real_data / "coco-sample" / "val2017").glob("*.jpg"))[0]
    found = model.describe(photo)
    assert found == ("A bathroom with a urinal and a shower.", pytest.approx(-3.712, abs=0.05))
    assert model.confidence(found, photo) < 0.5  # it has no urinal


def test_general_small_captions_features_with_no_encoder():
    model = Captioner.load("general-small")
    assert model.describe_features(np.zeros((1, 384)))[0].text.startswith("A ")


@pytest.mark.slow
def test_the_default_model_writes_a_sentence_under_every_released_flag(real_data, cli, tmp_path):
    photo = sorted((real_data / "coco-sample" / "val2017").glob("*.jpg"))[0]
    small = ["--model", "general-small", "--lookahead", 0.6]
    for flags in [], ["--beam", 2, "--candidates", 2, "--attention", tmp_path / "looks.png"], small:
        found = json.loads(cli("caption", photo, "--json", *flags).stdout)
        assert re.fullmatch(r"A .*(bathroom|toilet).*\.", found["caption"])
        assert 0.1 < found["confidence"] < 1
    assert (tmp_path / "looks.png").exists()


@pytest.mark.slow
def test_general_small_passes_the_int8_check_with_room_to_spare(real_data, cli, tmp_path):
    out = tmp_path / "model.tflite"
    result = cli(
        "export", "general-small", "--format", "tflite", "--quantize", "int8", "--out", out
    )
    assert float(re.search(r"by ([\d.]+)% of their spread", result.output)[1]) < 10
    assert out.stat().st_size <= 32_000_000


@pytest.mark.slow
def test_caption_needs_no_model_and_describes_real_photos(real_data, cli, tmp_path):
    examples = load_data(real_data / "flickr8k").split("val")[:24]
    for n, example in enumerate(examples):  # stored on their side, as a phone does
        exif = Image.Exif()
        exif[0x0112] = 6
        turned = Image.open(example.path).transpose(Image.Transpose.ROTATE_90)
        turned.save(tmp_path / f"{n:02}.jpg", exif=exif, quality=95)
    lines = cli("caption", tmp_path, "--json").stdout.splitlines()
    captions = [json.loads(line)["caption"] for line in lines]
    scorer = Scorer([example.captions for example in examples])
    assert scorer.score(captions)["cider"] > max(0.4, 3 * scorer.score(captions[::-1])["cider"])
