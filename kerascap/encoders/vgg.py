"""VGG16 (Simonyan and Zisserman 2015) from timm's checkpoint of torchvision's weights."""

from pathlib import Path
from typing import Any

from keras import ops

from kerascap.encoders.tensors import Tensors
from kerascap.encoders.torch_layers import convolution, dense

# The places of each block's convolutions in timm's `features`.
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def vgg16(images: Any, file: Path) -> tuple[Any, Any]:
    """fc2 [batch, 4096], and the last map [batch, 14, 14, 512] padded with zeros to that width.

    keras-hub's backbone ends before the fully connected layers, and its classifier after them.
    """
    tensors, x = Tensors(file), images
    for block in _BLOCKS:
        for place in block:
            kernel, bias = tensors.affine(f"features.{place}")
            x = convolution(x, kernel, bias, padding="same", activation="relu")
        cells, x = x, ops.max_pool(x, 2, data_format="channels_last")
    x = ops.reshape(ops.transpose(x, (0, 3, 1, 2)), (-1, 7 * 7 * x.shape[-1]))
    for name in ("fc1", "fc2"):  # timm keeps them as convolutions
        kernel, bias = tensors.affine(f"pre_logits.{name}")
        x = ops.relu(dense(x, kernel.reshape(len(bias), -1), bias))
    return x, as_wide_as(x, cells)


def as_wide_as(pooled: Any, cells: Any) -> Any:
    """The map, padded with channels of zeros."""
    return ops.pad(cells, [(0, 0), (0, 0), (0, 0), (0, pooled.shape[-1] - cells.shape[-1])])
