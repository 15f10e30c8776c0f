"""The published weights, which are downloaded, against other implementations."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager.context import collect_graphs

from kerascap.data.images import load_image
from kerascap.encoders import PRESETS, encoder_revision, load_encoder
from kerascap.encoders.lookup import smolvlm_folder, weights_file
from kerascap.features import extract_features, read_features
from kerascap.features.siglip import Siglip

pytestmark = pytest.mark.slow

# Of the hand-written ResNets of release 0.1.0 on `pattern`: the largest value of four vectors.
RELEASED = {
    "resnet18": [2.1685, 5.6546, 5.1518, 4.2652],
    "resnet50": [2.4077, 3.3857, 6.5386, 5.1332],
}


def pattern(size):
    y, x = np.mgrid[:size, :size]
    return np.stack([x // 2, y // 2, x * y % 256], axis=-1).astype("uint8")[None]


@pytest.fixture
def photo(real_data):
    return min((real_data / "flickr8k" / "Flicker8k_Dataset").glob("*.jpg"))


def test_siglip_reproduces_precomputed_rows(real_data, photo):
    expected = read_features(real_data / "flickr8k-extras" / "siglip-pooled.npz", [photo.name])
    features = extract_features([photo], "siglip")
    np.testing.assert_allclose(features[0], expected[0], atol=1e-3, rtol=1e-3)


def test_siglips_passes_share_no_temporary_variable(real_data):
    encoder = load_encoder("siglip", grid=14)
    with collect_graphs(optimized=True) as graphs:
        encoder.encode(np.zeros((1, 224, 224, 3), "uint8"))
    used = {node.op for graph in graphs for node in graph.node}
    assert "Softmax" in used and not used & {"AddN", "TemporaryVariable"}


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_resnet_keeps_its_released_features_by_every_route(name, real_data, tmp_path):
    shutil.copy(weights_file(name), tmp_path / "renamed.safetensors")
    encoder = load_encoder(name, tmp_path, grid=7)
    assert encoder.revision == encoder_revision(name)
    features = encoder(pattern(224))[0].numpy()
    np.testing.assert_allclose(features.max(1)[[0, 1, 25, 49]], RELEASED[name], atol=1e-3)
    if name == "resnet18":
        by_repository = load_encoder(PRESETS[name].checkpoint.origin, grid=7)
        np.testing.assert_allclose(by_repository(pattern(224))[0], features, atol=1e-3)


def test_smolvlm_gives_the_tokens_that_transformers_gives(real_data):
    features = load_encoder("smolvlm", grid=8).encode(pattern(512))[0]
    assert features.shape == (65, 576)
    # The connector's output in transformers 5.27.1, in float32.
    expected = [[1.758, -0.208, -8.616], [-3.125, 1.158, -4.089], [3.411, 14.117, -4.287]]
    np.testing.assert_allclose(features[[1, 10, 64]][:, [0, 1, 575]], expected, atol=0.02)
    assert (smolvlm_folder() / "tokenizer.json").is_file()


def test_dinov2_equals_keras_hubs(photo):
    image, encoder = load_image(photo, 224)[None], load_encoder("dinov2-small", grid=16)
    by_repository = load_encoder("hf://facebook/dinov2-small", grid=16)
    np.testing.assert_allclose(encoder(image), by_repository(image), atol=2e-3)
    assert encoder.count_params() < 22e6


def test_vgg16_gives_the_fc2_and_the_map_that_timm_gives(real_data):
    features = load_encoder("vgg16-torchvision", grid=14)(pattern(224))[0].numpy()
    fc2, cells = features[0], features[1:].reshape(14, 14, 4096)
    # `forward_head(pre_logits=True)` and `features[:-1]` in timm 1.0.32.
    assert list(np.argsort(-fc2)[:4]) == [1574, 1753, 1298, 1849]
    np.testing.assert_allclose([fc2.max(), fc2.sum()], [3.6237, 818.4968], rtol=1e-4)
    peaks = cells.max(axis=2)[[0, 3, 13], [0, 9, 13]]
    np.testing.assert_allclose(peaks, [9.1485, 2.4358, 4.7652], rtol=1e-4)


def test_siglips_text_tower_gives_what_transformers_gives(real_data):
    texts = tf.constant(["A man's trombone, on a T-shirt!", "Zwei Hunde im Café 狗", "dog " * 80])
    tower = Siglip().text_tower
    # Both from transformers 5.27.1, in float32.
    tokens = [262, 266, 847, 264, 262, 278, 7791, 12136, 277, 262, 266, 262, 278, 8658]
    vectors = [[-0.00373, 0.02795, 0.03107], [0.01108, 0.01546, 0.04448]]
    vectors += [[0.02614, -0.02458, 0.01589]]
    assert tower.tokenize(texts)[0].numpy().tolist() == tokens + [1] * 50
    np.testing.assert_allclose(tower(texts).numpy()[:, [0, 100, 767]], vectors, atol=2e-5)
