import numpy as np
import pytest

from kerascap.data import load_data, load_image, sample_scenes
from kerascap.data.featureless import is_featureless


@pytest.mark.parametrize("size", [64, 224, 512])
@pytest.mark.parametrize("side", [128, 900])
def test_noise_and_blank_pages_are_featureless_and_scenes_are_not(size, side):
    rng = np.random.default_rng(0)
    grain = rng.normal(size=(side, side, 3))
    scanned = 215 + np.linspace(0, 30, side)[:, None] + 2 * grain
    for picture in rng.integers(0, 256, grain.shape), 128 + 25 * grain, scanned, 0 * grain:
        assert is_featureless(load_image(picture.clip(0, 255).astype(np.uint8), size))
    assert not any(is_featureless(load_image(scene, size)) for scene in sample_scenes(20))


def test_a_small_subject_on_a_plain_ground_is_not():
    sky = np.full((900, 1200, 3), 200, np.uint8)
    sky[435:465, 585:615] = 0
    assert not is_featureless(load_image(sky, 224))


def test_no_real_photo_is(real_data):
    photos = load_data(real_data / "coco-sample").examples
    assert not any(is_featureless(load_image(photo.path, 224)) for photo in photos)
