from itertools import pairwise

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from kerascap.encoders import encoder_revision, load_encoder
from kerascap.encoders.encoder import _pooled
from kerascap.encoders.tensors import resized
from kerascap.errors import InputError


def noise(images, size):
    return np.random.default_rng(0).integers(0, 256, (images, size, size, 3), "uint8")


def write_resnet(folder, gain=1.0, widths=(64, 128, 256, 512)):
    """The smallest checkpoint in timm's layout: one block a stage."""
    random, tensors = np.random.default_rng(0), {}

    def add(convolution, norm, out, into, side):
        weight = random.normal(size=(out, into, side, side)) / side / into**0.5
        tensors[f"{convolution}.weight"] = np.float32(gain * weight)
        for part in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{part}"] = np.float32(random.uniform(0.5, 1, out))

    add("conv1", "bn1", 64, 3, 7)
    for stage, (into, out) in enumerate(pairwise((64, *widths)), start=1):
        add(f"layer{stage}.0.conv1", f"layer{stage}.0.bn1", out, into, 3)
        add(f"layer{stage}.0.conv2", f"layer{stage}.0.bn2", out, out, 3)
        add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", out, into, 1)
    save_file(tensors, folder / "model.safetensors")


def test_pixels_keeps_colour_and_position():
    image = np.zeros((1, 64, 64, 3), "uint8")
    image[0, 16:32, 48:, 0] = 255
    features = load_encoder("pixels", grid=4).encode(image)[0].reshape(17, 16, 16, 3)
    expected = np.full((17, 16, 16, 3), -1.0)
    expected[0, 4:8, 12:, 0] = expected[1 + 1 * 4 + 3, ..., 0] = 1
    np.testing.assert_array_equal(features, expected)


def test_a_cell_is_the_mean_over_its_area():
    cells = np.arange(9, dtype="float32").reshape(1, 3, 3, 1)
    np.testing.assert_allclose(_pooled(cells, 1)[0, :, 0], [4], rtol=1e-6)
    np.testing.assert_allclose(_pooled(cells, 2)[0, :, 0], np.array([4, 8, 16, 20]) / 3, rtol=1e-6)


def test_positions_are_resized_by_pytorchs_bicubic_filter():
    # Half way between samples, the filter with a = -0.75 has the taps (-3, 19, 19, -3) / 32.
    taps = np.array([[16, 19, -3, 0], [0, -3, 19, 16]]) / 32
    np.testing.assert_allclose(resized(np.eye(16), 2), np.kron(taps, taps), atol=1e-7)


@pytest.mark.parametrize("images", [noise(1, 64) / 255, noise(1, 32), noise(1, 64)[0]])
def test_only_uint8_squares_are_encoded(images):
    with pytest.raises(InputError, match=r"takes uint8 \[images, 64, 64, 3\]"):
        load_encoder("pixels").encode(images)


@pytest.mark.parametrize("grid", [-1, 17])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(InputError, match="grid must be"):
        load_encoder("pixels", grid=grid)


@pytest.mark.slow
def test_an_encoder_from_a_folder_is_frozen_and_blind_to_batch_mates(tmp_path):
    write_resnet(tmp_path)
    encoder, images = load_encoder("resnet18", tmp_path, grid=7), noise(3, 224)
    assert (encoder.preset_name, encoder.size, encoder.grid) == ("resnet18", 224, 7)
    assert encoder.revision == encoder_revision("resnet18", tmp_path)
    assert encoder.weights
    assert not encoder.trainable_weights
    features = encoder.encode(images)
    np.testing.assert_array_equal(features, features.astype("float16"))
    np.testing.assert_array_equal(features[2:], encoder.encode(images[2:]))
    np.testing.assert_allclose(features, encoder(images), rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(features[:, 0], features[:, 1:].mean(1), rtol=2e-3, atol=1e-5)


@pytest.mark.slow
def test_the_users_keras_settings_do_not_change_features(tmp_path):
    write_resnet(tmp_path)
    expected = load_encoder("resnet18", tmp_path).encode(noise(1, 224))
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        encoder = load_encoder("resnet18", tmp_path)
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")
    np.testing.assert_array_equal(encoder.encode(noise(1, 224)), expected)


def test_wrong_weights_are_refused(tmp_path):
    write_resnet(tmp_path, widths=(8, 8, 8, 8))
    for name in ("resnet18", "dinov2-small", "siglip"):
        with pytest.raises(InputError, match=f"model.safetensors: not the weights of {name}"):
            load_encoder(name, tmp_path)
    write_resnet(tmp_path, gain=np.nan)
    with pytest.raises(InputError, match="not finite"):
        load_encoder("resnet18", tmp_path).encode(noise(1, 224))
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="not the weights of resnet18"):
        load_encoder("resnet18", tmp_path)


@pytest.mark.slow
def test_mobilenetv3_equals_keras_applications_on_random_weights(tmp_path):
    keras.utils.set_random_seed(0)
    original = keras.applications.MobileNetV3Large((224, 224, 3), include_top=False, weights=None)
    images = noise(2, 224)
    for layer in original.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    original(images, training=True)  # or the signal dies out on its way through random layers
    original.save_weights(tmp_path / "random.weights.h5")
    expected = np.mean(original(images), axis=(1, 2))
    assert expected.std() > 0.01
    np.testing.assert_allclose(load_encoder("mobilenetv3", tmp_path)(images), expected, atol=1e-3)


def test_vgg16_gives_fc7_of_caffes_pixels(monkeypatch, tmp_path):
    # The real network's weights take 550 MB, so a narrow one with its layer names stands in.
    inputs = keras.Input((224, 224, 3))
    cells = keras.layers.Conv2D(8, 1, strides=16, name="block5_conv3")(inputs)
    fc7 = keras.layers.Dense(4096, name="fc2")(keras.layers.GlobalMaxPooling2D()(cells))
    narrow = keras.Model(inputs, fc7)
    narrow.save_weights(tmp_path / "random.weights.h5")
    images = noise(1, 224)
    expected = narrow(keras.applications.vgg16.preprocess_input(images.astype("float32")))
    monkeypatch.setattr(keras.applications, "VGG16", lambda **_: keras.models.clone_model(narrow))
    features = load_encoder("vgg16", tmp_path, grid=2)(images)
    assert features.shape == (1, 5, 4096)
    np.testing.assert_allclose(features[:, 0], expected, atol=1e-3)
