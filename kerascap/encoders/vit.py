"""Transformers from Hugging Face checkpoints: DINOv2 and SigLIP.

They are written in dense layers and matrix products of at most four axes, which TFLite has as
builtins and can quantise. What depends on the weights alone is worked out once, here.
"""

# keras-hub converts no SigLIP from transformers. Its DINOv2 agrees with this one, but took twice as
# long to build (2.8 s of processor time against 1.3 s, after its import), which every command with
# the default encoder would pay, and an eighth longer an image in LiteRT.

import math
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from kerascap.encoders.tensors import Tensors, resized
from kerascap.encoders.torch_layers import convolution, dense
from kerascap.layers.frozen import tanh_gelu

_DINOV2_DEPTH, _DINOV2_HEADS = 12, 6
_SIGLIP_HEADS = 12
_EPSILON = 1e-6
_SCORES_AT_ONCE = 2**21  # more do not stay in a CPU's cache, and are twice as fast head by head


def dinov2(images: Any, file: Path) -> tuple[Any, Any]:
    """The class token [batch, 384] and the patches [batch, 16, 16, 384], after the final norm."""
    tensors = Tensors(file)
    x = _patches(images, *tensors.affine("embeddings.patch_embeddings.projection"))
    table = tensors["embeddings.position_embeddings"][0]
    first = tensors["embeddings.cls_token"][0] + table[:1]
    positions = np.concatenate([first, resized(table[1:], math.isqrt(x.shape[1]))])
    x = ops.pad(x, [(0, 0), (1, 0), (0, 0)]) + positions

    def scaled_dense(y: Any, name: str, scale: str) -> Any:
        return dense(y, *tensors.affine(name)) * tensors[f"{scale}.lambda1"]

    for layer in (f"encoder.layer.{n}" for n in range(_DINOV2_DEPTH)):
        y = _norm(x, tensors, f"{layer}.norm1")
        names = (f"{layer}.attention.attention.{part}" for part in ("query", "key", "value"))
        y = _self_attention(y, _DINOV2_HEADS, *map(tensors.affine, names))
        x = x + scaled_dense(y, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        y = dense(_norm(x, tensors, f"{layer}.norm2"), *tensors.affine(f"{layer}.mlp.fc1"))
        y = ops.gelu(y, approximate=False)
        x = x + scaled_dense(y, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")
    x = _norm(x, tensors, "layernorm")
    return x[:, 0], as_map(x[:, 1:])


def siglip(images: Any, file: Path) -> tuple[Any, Any]:
    """The attention-pooled vector [batch, 768] and the patches [batch, 14, 14, 768] it pools."""
    tensors = Tensors(file)
    x = siglip_tower(images, tensors, "vision_model", _SIGLIP_HEADS, _EPSILON)
    head = "vision_model.head"
    weights = np.split(tensors[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(tensors[f"{head}.attention.in_proj_bias"], 3)
    head_size = x.shape[2] // _SIGLIP_HEADS
    probe = (tensors[f"{head}.probe"] @ weights[0].T + biases[0]) / math.sqrt(head_size)
    query = ops.zeros_like(x[:, :1]) + probe  # the same for every image of the batch
    key, value = dense(x, weights[1], biases[1]), dense(x, weights[2], biases[2])
    y = _attend(query, key, value, _SIGLIP_HEADS)
    y = dense(y, *tensors.affine(f"{head}.attention.out_proj"))
    y = y + _mlp(_norm(y, tensors, f"{head}.layernorm"), tensors, head)
    return y[:, 0], as_map(x)


def siglip_tower(images: Any, tensors: Tensors, name: str, heads: int, epsilon: float) -> Any:
    """[batch, patches, width] after the final norm. It is as deep as the tensors under `name`."""
    x = _patches(images, *tensors.affine(f"{name}.embeddings.patch_embedding"))
    positions = tensors[f"{name}.embeddings.position_embedding.weight"]
    x = _siglip_blocks(x + positions, tensors, name, heads, epsilon)
    return _norm(x, tensors, f"{name}.post_layernorm", epsilon)


def _siglip_blocks(x: Any, tensors: Tensors, name: str, heads: int, epsilon: float) -> Any:
    layers = (f"{name}.encoder.layers.{n}" for n in count())
    for layer in takewhile(lambda layer: f"{layer}.layer_norm1.weight" in tensors.names, layers):
        y = _norm(x, tensors, f"{layer}.layer_norm1", epsilon)
        names = (f"{layer}.self_attn.{part}_proj" for part in "qkv")
        y = _self_attention(y, heads, *map(tensors.affine, names))
        x = x + dense(y, *tensors.affine(f"{layer}.self_attn.out_proj"))
        x = x + _mlp(_norm(x, tensors, f"{layer}.layer_norm2", epsilon), tensors, layer)
    return x


def _mlp(x: Any, tensors: Tensors, name: str) -> Any:
    x = tanh_gelu(dense(x, *tensors.affine(f"{name}.mlp.fc1")))
    return dense(x, *tensors.affine(f"{name}.mlp.fc2"))


def _patches(images: Any, weight: np.ndarray, bias: np.ndarray) -> Any:
    """[batch, size, size, 3] -> [batch, patches, width]."""
    x = convolution(images, weight, bias, strides=weight.shape[-1])
    return ops.reshape(x, (-1, x.shape[1] * x.shape[2], len(bias)))


def as_map(patches: Any) -> Any:
    side = math.isqrt(patches.shape[1])
    return ops.reshape(patches, (-1, side, side, patches.shape[2]))


def _norm(x: Any, tensors: Tensors, name: str, epsilon: float = _EPSILON) -> Any:
    """Layer normalisation, with no sum of three terms as Keras's has.

    In a large graph TensorFlow makes such a sum in a named variable, and two calls at once clash.
    """
    gain, bias = tensors.affine(name)
    x = x - ops.mean(x, axis=-1, keepdims=True)
    return x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + epsilon) * gain + bias


def _self_attention(x: Any, heads: int, query: tuple, key: tuple, value: tuple) -> Any:
    """Each of query, key and value is a (weight, bias) pair."""
    scaled = (part / math.sqrt(x.shape[2] // heads) for part in query)
    return _attend(dense(x, *scaled), dense(x, *key), dense(x, *value), heads)


def _attend(query: Any, key: Any, value: Any, heads: int) -> Any:
    """[batch, queries, width], already scaled, over two of [batch, keys, width]."""

    if query.shape[1] * key.shape[1] * heads > _SCORES_AT_ONCE:
        parts = zip(*(ops.split(x, heads, axis=2) for x in (query, key, value)), strict=True)
        mixed = [ops.softmax(ops.matmul(q, ops.transpose(k, (0, 2, 1)))) @ v for q, k, v in parts]
        return ops.concatenate(mixed, axis=2)

    def split(x: Any, axes: tuple[int, ...] = (0, 2, 1, 3)) -> Any:
        _, length, width = x.shape
        return ops.transpose(ops.reshape(x, (-1, length, heads, width // heads)), axes)

    attention = ops.softmax(ops.matmul(split(query), split(key, (0, 2, 3, 1))))
    mixed = ops.transpose(ops.matmul(attention, split(value)), (0, 2, 1, 3))
    return ops.reshape(mixed, (-1, *query.shape[1:]))
