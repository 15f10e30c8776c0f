"""A Llama-style language model, which reads some more tokens after those that it has cached."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from kerascap.formats.llama import MATRICES, LlamaCheckpoint
from kerascap.formats.search import IMPOSSIBLE
from kerascap.litert.graph import Graph, Tensor
from kerascap.litert.runner import Arrays, Runner

_TOKENS_AT_ONCE = 128  # attention's memory grows with their square


class Reading(NamedTuple):
    """What the model has made of the tokens so far. It has a row for each one that ends a text.

    Attributes:
        logits: of the next token.
        attention: on each token, as a mean over the heads of the middle blocks.
        cache: each block's keys and then its values, [2 * blocks, key heads, 1 + tokens, size].
            LiteRT takes no empty input, so they begin with an entry that nothing attends to.
    """

    logits: np.ndarray
    attention: np.ndarray
    cache: np.ndarray


def cached_tokens(cache: np.ndarray) -> int:
    return cache.shape[2] - 1


def joined(caches: Sequence[np.ndarray]) -> tuple[np.ndarray, list[range]]:
    """One cache for several texts, and the places of each one's tokens in it."""
    whole = np.concatenate([caches[0], *(cache[:, :, 1:] for cache in caches[1:])], axis=2)
    return whole, list(starmap(range, pairwise(accumulate(map(cached_tokens, caches), initial=0))))


class LiteLlama:
    """`key` identifies all weights.

    `adapter` reads a decoder's LoRA matrices, which are added in. A cached graph does not call it.
    """

    def __init__(
        self, model: LlamaCheckpoint, key: str, adapter: Callable[[], Arrays] | None
    ) -> None:
        label = "this model's adapter" if adapter else "the language model"
        self._model = model
        self._run = Runner(label, key, lambda g: _build(model, adapter() if adapter else {}, g))

    def read(self, x: np.ndarray, cache: np.ndarray | None = None) -> Reading:
        """`x` holds the embeddings of the tokens that follow the cached ones."""
        model = self._model
        if cache is None:
            cache = np.zeros((2 * model.depth, model.key_heads, 1, model.head_size), np.float32)
        for start in range(0, len(x), _TOKENS_AT_ONCE):
            part, known = x[start : start + _TOKENS_AT_ONCE], cached_tokens(cache)
            seen = np.tri(len(part), known + len(part), known, bool)
            reading = self._read(part, cache, seen, np.eye(len(part))[-1:])
            cache = reading.cache
        return reading

    def branch(self, x: np.ndarray, cache: np.ndarray, before: Sequence[Sequence[int]]) -> Reading:
        """Each row of `x` goes on from a text of its own: the cached tokens at the places `before`.

        So the hypotheses of several beams share one cache, and one pass over the weights. A row's
        result does not depend on the others, as int8 would magnify even a last bit's difference.
        """
        seen = np.eye(len(x), cached_tokens(cache) + len(x), cached_tokens(cache), bool)
        for row, places in zip(seen, before, strict=True):
            row[list(places)] = True
        return self._read(x, cache, seen, np.eye(len(x)))

    def _read(
        self, x: np.ndarray, cache: np.ndarray, seen: np.ndarray, last: np.ndarray
    ) -> Reading:
        """`seen` [rows, tokens] is what each row attends to. `last` picks those that end a text."""
        model = self._model
        angles = (seen.sum(axis=1) - 1)[:, None, None] * model.frequencies
        bias = IMPOSSIBLE * ~np.pad(seen, [(0, 0), (1, 0)])
        outputs = self._run(
            x=x,
            bias=np.tile(bias, (model.heads // model.key_heads, 1)),
            cos=np.tile(np.cos(angles), 2),
            sin=np.concatenate([-np.sin(angles), np.sin(angles)], axis=2),
            last=last,
            ones=np.ones((model.key_heads, bias.shape[1], 1)),
            **{f"cache_{n}": part for n, part in enumerate(cache)},
        )
        attention = last @ outputs["attention"].reshape(model.heads, len(x), -1).sum(axis=0)
        attention = attention[:, 1:] / attention.sum(axis=1, keepdims=True)
        added = np.stack([outputs[f"added_{n}"] for n in range(len(cache))])
        return Reading(outputs["logits"], attention, np.concatenate([cache, added], axis=2))


def _build(
    model: LlamaCheckpoint, adapter: Mapping[str, np.ndarray], graph: Graph
) -> dict[str, Tensor]:
    heads, size = model.key_heads, model.head_size
    x, bias = graph.input("x", 1, model.width), graph.input("bias", model.heads // heads, 2)
    cos, sin = (graph.input(name, 1, 1, size) for name in ("cos", "sin"))
    ones, added, attention = graph.input("ones", heads, 2, 1), {}, []

    def by_head(y: Tensor, count: int, rotated: bool = True) -> Tensor:
        y = y.reshape(-1, count, size)
        if rotated:
            first, second = y.split(2, axis=2)
            y = y * cos + second.concat(first, axis=2) * sin
        return y.transpose(1, 0, 2)

    def after_cached(own: Tensor, number: int) -> Tensor:
        added[f"added_{number}"] = own
        return graph.input(f"cache_{number}", heads, 1, size).concat(own, axis=1)

    for n in range(model.depth):
        block = model.block(n)
        for name in MATRICES if adapter else ():
            down, up = (adapter[f"{name}_{n}/{part}"] for part in ("down", "up"))
            block[name] += np.matmul(down, up, dtype=np.float32).T  # a model may store float16
        y = x.rms_norm(block["attention_norm"], model.epsilon)
        ends = [model.heads * size, (model.heads + heads) * size]
        query, key, value = np.split(block["attention_in"], ends)
        queries = by_head(y.dense(query * size**-0.5), model.heads).reshape(heads, -1, size)
        keys = after_cached(by_head(y.dense(key), heads), 2 * n)
        values = after_cached(by_head(y.dense(value), heads, rotated=False), 2 * n + 1)
        attention.append((queries.matmul(keys, transpose=True) + bias).ordered_softmax(ones))
        y = attention[-1].matmul(values).reshape(model.heads, -1, size)
        x += y.transpose(1, 0, 2).reshape(-1, model.heads * size).dense(block["attention_out"])
        y = x.rms_norm(block["mlp_norm"], model.epsilon)
        gates, y = map(y.dense, np.split(block["mlp_in"], 2))
        x += (gates.silu() * y).dense(block["mlp_out"])
    last = graph.input("last", 1, 1).matmul(x).rms_norm(model.final_norm(), model.epsilon)
    first, *others = attention[model.depth // 2 : model.depth * 5 // 6 + 1]
    return added | {"logits": last.dense(model.head()), "attention": sum(others, first)}
