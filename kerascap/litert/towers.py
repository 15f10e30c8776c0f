"""The encoders `siglip` and `smolvlm`, from one image's pixels [size, size, 3] in 0..255."""

import math
from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np

from kerascap.encoders.presets import Preset
from kerascap.encoders.tensors import Tensors
from kerascap.litert.graph import Graph, Tensor

_SIGLIP_HEADS, _EPSILON = 12, 1e-6


def siglip(graph: Graph, preset: Preset, tensors: Tensors) -> Tensor:
    """The attention-pooled vector [1, width]."""
    x, head = _tower(graph, preset, tensors, "vision_model")[0], "vision_model.head"
    parts = (
        np.split(tensors[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    query, key, value = zip(*parts, strict=True)
    probe = tensors[f"{head}.probe"][0] @ query[0].T + query[1]
    queries = np.split(probe / math.sqrt(probe.size // _SIGLIP_HEADS), _SIGLIP_HEADS, axis=1)
    y = _attend(list(map(graph.constant, queries)), x.dense(*key), x.dense(*value))
    y = y.dense(*tensors.affine(f"{head}.attention.out_proj"))
    return y + _mlp(_norm(y, tensors, f"{head}.layernorm", _EPSILON), tensors, head)


def smolvlm(graph: Graph, preset: Preset, tensors: Tensors, config: Mapping[str, Any]) -> Tensor:
    """The language model's image tokens [tokens, width]."""
    vision, factor = config["vision_config"], config["scale_factor"]
    heads, epsilon = vision.get("num_attention_heads", 16), vision.get("layer_norm_eps", 1e-6)
    x, side = _tower(graph, preset, tensors, "model.vision_model", heads, epsilon)
    weight = tensors["model.connector.modality_projection.proj.weight"]
    return _squares(x, side, factor).dense(weight)


def _tower(
    graph: Graph,
    preset: Preset,
    tensors: Tensors,
    name: str,
    heads: int = _SIGLIP_HEADS,
    epsilon: float = _EPSILON,
) -> tuple[Tensor, int]:
    """The patches [side * side, width] after the final norm, and that side."""
    weight, bias = tensors.affine(f"{name}.embeddings.patch_embedding")
    size, side = preset.size, preset.size // weight.shape[-1]
    x = (graph.input("pixels", size, size, 3) - preset.mean) * np.reciprocal(preset.std)
    weight = weight.transpose(0, 2, 3, 1).reshape(len(bias), -1)
    positions = tensors[f"{name}.embeddings.position_embedding.weight"]
    x = _squares(x, size, size // side).dense(weight, bias) + positions
    layers = (f"{name}.encoder.layers.{n}" for n in count())
    for layer in takewhile(lambda layer: f"{layer}.layer_norm1.weight" in tensors.names, layers):
        y = _norm(x, tensors, f"{layer}.layer_norm1", epsilon)
        query, key, value = (tensors.affine(f"{layer}.self_attn.{part}_proj") for part in "qkv")
        queries = y.dense(*(part / math.sqrt(len(bias) // heads) for part in query))
        y = _attend(queries.split(heads, axis=1), y.dense(*key), y.dense(*value))
        x += y.dense(*tensors.affine(f"{layer}.self_attn.out_proj"))
        x += _mlp(_norm(x, tensors, f"{layer}.layer_norm2", epsilon), tensors, layer)
    return _norm(x, tensors, f"{name}.post_layernorm", epsilon), side


def _squares(x: Tensor, side: int, factor: int) -> Tensor:
    """A map of `side` x `side` vectors, with each square of `factor` x `factor` joined in a row."""
    count = side // factor
    return x.reshape(count, factor, count, -1).transpose(0, 2, 1, 3).reshape(count**2, -1)


def _attend(queries: list[Tensor], keys: Tensor, values: Tensor) -> Tensor:
    """Head by head, so that the scores stay in the processor's cache."""
    heads = zip(queries, keys.split(len(queries), 1), values.split(len(queries), 1), strict=True)
    first, *others = (q.matmul(k, transpose=True).softmax().matmul(v) for q, k, v in heads)
    return first.concat(*others, axis=1)


def _mlp(x: Tensor, tensors: Tensors, name: str) -> Tensor:
    x = x.dense(*tensors.affine(f"{name}.mlp.fc1")).gelu()
    return x.dense(*tensors.affine(f"{name}.mlp.fc2"))


def _norm(x: Tensor, tensors: Tensors, name: str, epsilon: float) -> Tensor:
    gain, bias = tensors.affine(name)
    return (x - x.row_means()).rms_norm(gain, epsilon) + bias
