"""SmolVLM's language model (Marafioti et al. 2025), frozen, with a LoRA adapter."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Self

import numpy as np
import tensorflow as tf

from kerascap.decoders.smolvlm_base import SmolVLM
from kerascap.errors import InputError
from kerascap.formats.search import IMPOSSIBLE
from kerascap.layers.adapters import LowRankAdapter
from kerascap.layers.caption_groups import CaptionGroups
from kerascap.layers.decoder import Decoder
from kerascap.layers.layout import Layout
from kerascap.layers.llama import Attention
from kerascap.layers.network import Tensors
from kerascap.layers.precision import frozen_dtype
from kerascap.layers.prefix_attention import UNSEEN, Entries, RowsByImage, attend, attend_causally

_LENGTHS = "lengths"  # of the prefixes, in a context whose prompts differ


class SmolVLMDecoder(Decoder):
    """The context is the keys and values of an image and its prompt; the memory is a caption's own.

    Args:
        base, base_weights: the name of the SmolVLM, and a folder that stands in for its download.
        prompt: what the model is asked, after the image. A subclass that `needs` an input called
            "prompt", of padded token ids, asks each image that in its place.
        rank: of the adapter on each of a block's four matrices.
        adapt_prefix: whether the adapter also acts on the image and the prompt. Without that, they
            need no gradient, and one pass over them serves a whole training step.
    """

    defaults = {
        "encoder": "smolvlm",
        "grid": 16,  # or the whole map, where that is coarser
        "epochs": 1,
        "learning_rate": 1e-3,
        "rl_epochs": 1,
        "batch_size": 8,
    }
    base_model = SmolVLM
    least_steps = 40
    rows_at_once = 48

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        base: str = "smolvlm",
        base_weights: str | None = None,
        prompt: str = "Write a short caption.",
        rank: int = 16,
        adapt_prefix: bool = False,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, "smolvlm")
        if not (isinstance(rank, int) and 1 <= rank <= 256 and isinstance(prompt, str)):
            raise ValueError("rank must be 1 to 256, and prompt must be text")
        frozen = SmolVLM(base, weights=Path(base_weights) if base_weights else None)
        model, side = frozen.language_model(frozen_dtype()), frozen.preset.side
        if self.feature_shape != (1 + side**2, model.width):
            raise InputError(f"The smolvlm decoder reads its encoder's whole map: --grid {side}.")
        self.adapt_prefix = adapt_prefix
        self.adapters = [
            {
                name: LowRankAdapter(*shape, rank, name=f"{name}_{n}")
                for name, shape in model.matrix_shapes.items()
            }
            for n in range(len(model.blocks))
        ]
        self.special = frozen.vocabulary.special
        before, between, after = frozen.vocabulary.template()
        # Keras does not look in here, so it neither trains nor saves the model.
        self._frozen = SimpleNamespace(model=model, last=([], {}))
        self._frozen.template = before, between, after[:-1]
        self._frozen.vocabulary = frozen.vocabulary
        self._frozen.prompt = frozen.vocabulary.encode_verbatim(prompt)
        self._answer_token = after[-1]
        self._template_length = side**2 + sum(map(len, self._frozen.template))

    def encode(self, features: tf.Tensor, training: bool = False, **inputs: tf.Tensor) -> Tensors:
        frozen, given = self._frozen, [features, *inputs.values()]
        known, its_context = frozen.last
        graph = tf.compat.v1.get_default_graph()
        here = tf.is_symbolic_tensor(features) and features.graph is graph
        if here and list(map(id, known)) == list(map(id, given)):
            return its_context
        x, context = self._prefix(features, self.prompt_tokens(**inputs))
        images, length = tf.shape(x)[0], x.shape[1]

        def attention(n: int, *parts: tf.Tensor) -> tf.Tensor:
            queries, keys, values = (tf.reshape(x, [images, length, *x.shape[1:]]) for x in parts)
            mixed, entries = attend_causally(queries, keys, values)
            context.update(_named(entries, n))
            return tf.reshape(mixed, [-1, mixed.shape[-1]])

        times = tf.tile(tf.range(length), [images])
        adapters = self.adapters if self.adapt_prefix else []
        frozen.model.transform(tf.reshape(x, [-1, x.shape[-1]]), times, attention, adapters)
        if here and not self.adapt_prefix:
            frozen.last = given, context
        return context

    def prompt_tokens(self, prompt: tf.Tensor | None = None) -> tf.Tensor | None:
        """From its further inputs, each image's padded prompt; or None, if all have the same."""
        return prompt

    def frozen_copy(self) -> Self:
        """It shares the pass over the prefix too, as long as that needs no adapter."""
        copy = super().frozen_copy()
        if copy._frozen.model is self._frozen.model:
            copy._frozen = self._frozen
        return copy

    def start_from_frequencies(self, counts: np.ndarray) -> None:
        """It knows them."""

    def initial_memory(self, context: Tensors) -> Tensors:
        """An empty cache, which grows by an entry a step."""
        return self._cache(context, 0)

    def static_memory(self, context: Tensors, max_length: int) -> Tensors:
        """A cache of full length, whose last `time` entries are written."""
        time = tf.zeros(tf.shape(context["keys_0"])[:1], tf.int32)
        return self._cache(context, max_length - 1) | {"time": time}

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        groups = CaptionGroups(layout)
        rows = [self._rows(context, images) for images in groups.images]

        def attention(n: int, *parts: tf.Tensor) -> tf.Tensor:
            mixed = []
            for index, own in zip(groups.indices, rows, strict=True):
                queries, keys, values = (tf.gather(x, index) for x in parts)
                mixed.append(attend_causally(queries, keys, values, (_entries(context, n), own))[0])
            return groups.positions_of(mixed)

        return self._read_words(context, layout.words, layout.times, layout.images, attention)

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        rows, cached = self._rows(context, state["image"]), tf.shape(state["keys_0"])[2]
        times, bias, dropped, memory = tf.fill(tf.shape(tokens), cached), 0.0, 0, {}
        if "time" in state:
            times, dropped, memory = state["time"], 1, {"time": state["time"] + 1}
            unwritten = tf.range(cached, -1, -1) > times[:, None]
            bias = UNSEEN * tf.cast(unwritten, tf.float32)[:, None, None]

        def attention(n: int, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            heads, (key_heads, size) = queries.shape[1], keys.shape[1:]
            pairs = zip(_entries(state, n), (keys, values), strict=True)
            own = Entries(*(tf.concat([old, new[:, :, None]], axis=2) for old, new in pairs))
            memory.update(_named(Entries(*(x[:, :, 1:] for x in own)) if dropped else own, n))
            queries = tf.reshape(queries, [-1, key_heads, heads // key_heads, size])
            mixed = attend(queries, own, bias, (_entries(context, n), rows))
            return tf.reshape(mixed, [-1, heads * size])

        return self._read_words(context, tokens, times, state["image"], attention), memory

    def word_vectors(self) -> np.ndarray:
        return self._frozen.model.embeddings.numpy()

    def _logits(self, hidden: tf.Tensor) -> tf.Tensor:
        head = self._frozen.model.head
        bias = np.zeros(head.units, np.float32)
        bias[self.special.banned] = IMPOSSIBLE
        return tf.nn.bias_add(head.times(hidden), bias)

    def _prefix(self, features: tf.Tensor, prompt: tf.Tensor | None) -> tuple[tf.Tensor, Tensors]:
        """The embeddings [images, length, width], and the context's lengths if they can differ.

        Padding goes last, where causal attention hides it from the rest of the prefix.
        """
        embed, (before, between, after) = self._frozen.model.embed, self._frozen.template

        def for_each_image(tokens: list[int]) -> tf.Tensor:
            return tf.tile(embed(tokens)[None], [tf.shape(features)[0], 1, 1])

        parts = [for_each_image(before), features[:, 1:]]
        if prompt is None:
            return tf.concat([*parts, for_each_image(between + self._frozen.prompt + after)], 1), {}
        lengths = tf.reduce_sum(tf.cast(prompt != self.special.pad, tf.int32), axis=1)
        past = tf.range(prompt.shape[1] + len(after)) - lengths[:, None]
        closing = tf.gather(after, tf.clip_by_value(past, 0, len(after) - 1))
        tokens = tf.where(past < 0, tf.pad(prompt, [[0, 0], [0, len(after)]]), closing)
        x = tf.concat([*parts, for_each_image(between), embed(tokens)], axis=1)
        return x, {_LENGTHS: self._template_length + lengths}

    def _read_words(
        self,
        context: Tensors,
        words: tf.Tensor,
        times: tf.Tensor,
        images: tf.Tensor,
        attention: Attention,
    ) -> tf.Tensor:
        """The start token stands for the last token of the prompt."""
        model = self._frozen.model
        x = model.embed(tf.where(words == self.special.start, self._answer_token, words))
        padded = context["keys_0"].shape[2]
        times += tf.gather(context[_LENGTHS], images) if _LENGTHS in context else padded
        return model.transform(x, times, attention, self.adapters)

    def _rows(self, context: Tensors, images: tf.Tensor) -> RowsByImage:
        keys = context["keys_0"]
        count, lengths = keys.shape[0] or tf.shape(keys)[0], context.get(_LENGTHS)
        return RowsByImage(images, count, keys.shape[1], lengths)

    def _cache(self, context: Tensors, length: int) -> Tensors:
        keys = context["keys_0"]
        blank = tf.zeros([tf.shape(keys)[0], keys.shape[1], length, keys.shape[3]])
        return {name: blank for name in context if name != _LENGTHS}


def _entries(tensors: Tensors, block: int) -> Entries:
    return Entries(tensors[f"keys_{block}"], tensors[f"values_{block}"])


def _named(entries: Entries, block: int) -> Tensors:
    return {f"keys_{block}": entries.keys, f"values_{block}": entries.values}
