"""The published weights, which are downloaded, against other implementations."""

import keras
import numpy as np
import pytest
from tensorflow.python.eager.context import collect_graphs

from kerascap.data.images import load_image
from kerascap.encoders import PRESETS, encoder_revision, load_encoder
from kerascap.encoders.weights import weights_file
from kerascap.features import extract_features, read_features


@pytest.fixture
def photo(real_data):
    return min((real_data / "flickr8k" / "Flicker8k_Dataset").glob("*.jpg"))


def keras_hub_output(name, images, **options):
    import keras_hub

    origin = PRESETS[name].checkpoint.origin
    backbone = keras_hub.models.Backbone.from_preset(f"hf://{origin}", **options)
    scaled = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return backbone(
        keras.tree.map_structure(lambda _: np.float32([scaled]), backbone.input)
    ).numpy()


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


def test_resnet18_equals_keras_hubs(photo):
    image, folder = load_image(photo, 224), weights_file("resnet18").parent
    encoder = load_encoder("resnet18", folder, grid=7)
    assert encoder.revision == encoder_revision("resnet18")
    cells = keras_hub_output("resnet18", image)
    np.testing.assert_allclose(encoder(image[None])[0, 1:], cells.reshape(49, -1), atol=1e-3)


def test_dinov2_is_keras_hubs_class_token_after_the_final_norm(photo):
    image, encoder = load_image(photo, 224), load_encoder("dinov2-small")
    tokens = keras_hub_output("dinov2-small", image, image_shape=(224, 224, 3))
    # keras-hub resizes the position table with TensorFlow's bicubic filter, not PyTorch's.
    np.testing.assert_allclose(encoder(image[None]), tokens[:, 0], atol=0.15)
    assert encoder.count_params() < 22e6
