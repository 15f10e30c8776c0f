"""Keras layers made from the tensors of a PyTorch checkpoint."""

from typing import Any

import keras
import numpy as np


def apply(layer: keras.Layer, x: Any, *weights: np.ndarray) -> Any:
    """Call a new layer on a symbolic tensor, and give it its weights."""
    y = layer(x)
    layer.set_weights(weights)
    return y


def dense(x: Any, weight: np.ndarray, bias: np.ndarray) -> Any:
    """weight: [out, in]."""
    return apply(keras.layers.Dense(len(bias), kernel_initializer="zeros"), x, weight.T, bias)


def convolution(x: Any, weight: np.ndarray, bias: np.ndarray, **options: Any) -> Any:
    """weight: [out, in, height, width]."""
    layer = keras.layers.Conv2D(
        len(bias),
        weight.shape[2:],
        data_format="channels_last",
        kernel_initializer="zeros",
        **options,
    )
    return apply(layer, x, weight.transpose(2, 3, 1, 0), bias)
