"""`as_keras_model`, on a loaded model and on both exports."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascap.data import sample_scenes
from kerascap.errors import InputError
from kerascap.export import export_saved_model
from kerascap.inference import open_model

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
PIXELS = np.stack(sample_scenes(5))


@pytest.fixture(scope="module")
def model(random_model):
    return random_model()


def check(captioner, **search):
    """It has `caption`'s words, alone, in `predict` and inside another model."""
    network = captioner.as_keras_model(**search)
    tokens = network.predict(PIXELS, batch_size=3, verbose=0)
    assert isinstance(network, keras.Model) and network.jit_compile is False
    assert (tokens.dtype, tokens.shape[1:]) == (np.int32, network.output_shape[1:])
    captions = network.decode(tokens)
    assert captions == captioner.caption(PIXELS, **search) and len(set(captions)) > 1
    inputs = keras.Input(PIXELS.shape[1:])
    outer = keras.Model(inputs, network(keras.ops.cast(inputs * 255 + 0.5, "uint8")))
    np.testing.assert_array_equal(outer(PIXELS[:3] / 255), tokens[:3])
    return network, tokens


@pytest.mark.slow
def test_a_loaded_model_shares_its_weights_and_keras_exports_it(model, tmp_path):
    network, tokens = check(model, beam=2)
    assert set(map(id, model.decoder.weights)) <= set(map(id, network.weights))
    assert model.decoder.trainable
    network.export(str(tmp_path / "graph"), verbose=False)
    served = tf.saved_model.load(str(tmp_path / "graph"))
    np.testing.assert_array_equal(served.serve(PIXELS), tokens)


@pytest.mark.slow
def test_a_saved_model_gives_the_loaded_models_tokens(model, tmp_path):
    served = open_model(export_saved_model(model, tmp_path / "served"))
    _, tokens = check(served)
    np.testing.assert_array_equal(tokens, model.as_keras_model()(PIXELS))
    with pytest.raises(InputError, match="search inside it"):
        served.as_keras_model(beam=2)
    del served._signatures["tokens"]  # as an earlier release wrote it
    with pytest.raises(InputError, match="Export the model again"):
        served.as_keras_model()


@pytest.mark.slow
def test_a_tflite_file_gives_the_loaded_models_tokens():
    _, tokens = check(open_model(STORED / "policy.tflite"), beam=2)
    loaded = open_model(STORED / "policy").as_keras_model(beam=2)
    np.testing.assert_array_equal(tokens, loaded(PIXELS))


def test_floats_and_a_keras_file_are_refused(model, tmp_path):
    network, floats = model.as_keras_model(), PIXELS / 255
    for run in network, lambda pixels: network.predict(pixels, verbose=0):
        with pytest.raises(ValueError, match="Pixels are uint8"):
            run(floats)
    with pytest.raises(InputError, match=r"Captioner\.save"):
        network.save(tmp_path / "network.keras")
