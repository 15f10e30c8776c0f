"""Keras layers made from the tensors of a PyTorch checkpoint."""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import safe_open


class Tensors:
    """A .safetensors file, or a folder of its shards, read one tensor at a time as float32."""

    def __init__(self, path: Path) -> None:
        paths = sorted(path.glob("model*.safetensors")) if path.is_dir() else [path]
        files = [safe_open(file, framework="np") for file in paths]
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        self.names = self._files.keys()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise ValueError(f"it has no tensor {name}")
        return self._files[name].get_tensor(name).astype(np.float32)

    def count(self, part: str) -> int:
        """The number of weights in the tensors whose names hold `part`."""
        slices = (file.get_slice(name) for name, file in self._files.items() if part in name)
        return sum(math.prod(tensor.get_shape()) for tensor in slices)

    def affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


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
