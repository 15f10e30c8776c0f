"""The encoders `siglip` and `smolvlm`, from one image's pixels [size, size, 3] in 0..255."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from kerascap._support.last_image import LastImage
from kerascap.encoders.presets import Preset
from kerascap.encoders.tensors import Tensors
from kerascap.litert import runner
from kerascap.litert.graph import Graph, Tensor
from kerascap.litert.merging import Tokens, similarity
from kerascap.litert.runner import Runner

_SIGLIP_HEADS, _EPSILON = 12, 1e-6
# Before which share of the blocks, and the share of the patches that is left as tokens.
_MERGES = ((3 / 12, 7 / 8), (5 / 12, 6 / 8), (7 / 12, 5 / 8))


@dataclass(frozen=True)
class _Blocks:
    """A SigLIP tower, whose weights' names begin with `name`."""

    preset: Preset
    tensors: Tensors
    name: str
    heads: int = _SIGLIP_HEADS
    epsilon: float = _EPSILON

    @property
    def depth(self) -> int:
        layers = f"{self.name}.encoder.layers."
        return sum(n.startswith(layers) and "layer_norm1.weight" in n for n in self.tensors.names)

    def embedded(self, graph: Graph) -> Tensor:
        weight, bias = self.tensors.affine(f"{self.name}.embeddings.patch_embedding")
        preset, patch = self.preset, weight.shape[-1]
        x = graph.input("pixels", preset.size, preset.size, 3)
        x = _squares((x - preset.mean) * np.reciprocal(preset.std), preset.size, patch)
        positions = self.tensors[f"{self.name}.embeddings.position_embedding.weight"]
        return x.dense(weight.transpose(0, 2, 3, 1).reshape(len(bias), -1), bias) + positions

    def run(self, x: Tensor, blocks: range, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The tokens after those blocks, and the last one's keys. `bias` is added to each score."""
        tensors, scale = self.tensors, math.sqrt(x.shape[1] // self.heads)
        for layer in (f"{self.name}.encoder.layers.{n}" for n in blocks):
            y = self.norm(x, f"{layer}.layer_norm1")
            query, key, value = (tensors.affine(f"{layer}.self_attn.{p}_proj") for p in "qkv")
            queries, keys = y.dense(*(part / scale for part in query)), y.dense(*key)
            y = _attend(queries.split(self.heads, axis=1), keys, y.dense(*value), bias)
            x += y.dense(*tensors.affine(f"{layer}.self_attn.out_proj"))
            x += self.mlp(self.norm(x, f"{layer}.layer_norm2"), layer)
        return x, keys

    def mlp(self, x: Tensor, name: str) -> Tensor:
        x = x.dense(*self.tensors.affine(f"{name}.mlp.fc1")).gelu()
        return x.dense(*self.tensors.affine(f"{name}.mlp.fc2"))

    def norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = self.tensors.affine(name)
        return (x - x.row_means()).rms_norm(gain, self.epsilon) + bias


def siglip(graph: Graph, preset: Preset, tensors: Tensors) -> Tensor:
    """The attention-pooled vector [1, width]."""
    tower, head = _Blocks(preset, tensors, "vision_model"), "vision_model.head"
    x, _ = tower.run(tower.embedded(graph), range(tower.depth))
    x = tower.norm(x, "vision_model.post_layernorm")
    parts = (
        np.split(tensors[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    query, key, value = zip(*parts, strict=True)
    probe = tensors[f"{head}.probe"][0] @ query[0].T + query[1]
    queries = np.split(probe / math.sqrt(probe.size // _SIGLIP_HEADS), _SIGLIP_HEADS, axis=1)
    y = _attend(list(map(graph.constant, queries)), x.dense(*key), x.dense(*value))
    y = y.dense(*tensors.affine(f"{head}.attention.out_proj"))
    return y + tower.mlp(tower.norm(y, f"{head}.layernorm"), head)


class SmolVLMTower:
    """In int8, it merges tokens between stretches of its blocks. `key` identifies the weights."""

    def __init__(
        self, preset: Preset, tensors: Tensors, config: Mapping[str, Any], key: str
    ) -> None:
        vision, self._factor = config["vision_config"], config["scale_factor"]
        heads, epsilon = vision.get("num_attention_heads", 16), vision.get("layer_norm_eps", 1e-6)
        self._blocks = _Blocks(preset, tensors, "model.vision_model", heads, epsilon)
        self._side, self._last = preset.side * self._factor, LastImage[np.ndarray]()
        depth, patches = self._blocks.depth, self._side**2
        self._width = len(tensors["model.vision_model.post_layernorm.bias"])
        merges = _MERGES if runner.INT8 and depth >= 12 and patches % 16 == 0 else ()
        self._counts = [patches, *(round(share * patches) for _, share in merges)]
        bounds = pairwise([0, *(round(share * depth) for share, _ in merges), depth])
        self._stretches = [
            Runner(
                "" if first else "the image encoder",
                f"{key}-blocks{first}to{last}-{count}",
                partial(self._stretch, range(first, last), count),
            )
            for (first, last), count in zip(bounds, self._counts, strict=True)
        ]
        self._connector = Runner("", f"{key}-connector", self._connect)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """The language model's image tokens [tokens, width]."""
        return self._last.get(pixels, self._features)

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        found = self._stretches[0](pixels=pixels)
        tokens = Tokens(found["x"], np.arange(self._counts[0]))
        for run, count in zip(self._stretches[1:], self._counts[1:], strict=True):
            tokens = tokens.merged(found["similarity"], count)
            # A token draws as much attention as all its patches would.
            found = run(x=tokens.x, bias=np.log(tokens.sizes)[None])
            tokens = tokens._replace(x=found["x"])
        return self._connector(x=tokens.x[tokens.of_patch])["features"]

    def _stretch(self, blocks: range, count: int, graph: Graph) -> dict[str, Tensor]:
        x = graph.input("x", count, self._width) if blocks.start else self._blocks.embedded(graph)
        bias = graph.input("bias", 1, count) if blocks.start else None
        x, keys = self._blocks.run(x, blocks, bias)
        return {"x": x} | ({} if count == self._counts[-1] else {"similarity": similarity(keys)})

    def _connect(self, graph: Graph) -> dict[str, Tensor]:
        x = graph.input("x", self._side**2, self._width)
        x = self._blocks.norm(x, "model.vision_model.post_layernorm")
        weight = self._blocks.tensors["model.connector.modality_projection.proj.weight"]
        return {"features": _squares(x, self._side, self._factor).dense(weight)}


def _squares(x: Tensor, side: int, factor: int) -> Tensor:
    """A map of `side` x `side` vectors, with each square of `factor` x `factor` joined in a row."""
    count = side // factor
    return x.reshape(count, factor, count, -1).transpose(0, 2, 1, 3).reshape(count**2, -1)


def _attend(
    queries: list[Tensor], keys: Tensor, values: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Head by head, so that the scores stay in the processor's cache."""

    def head(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = query.matmul(key, transpose=True)
        return (scores + bias if bias else scores).softmax().matmul(value)

    first, *others = map(head, queries, keys.split(len(queries), 1), values.split(len(queries), 1))
    return first.concat(*others, axis=1)
