"""The `attention` decoder, which may also copy the photo's tags (Gu et al. 2016)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from kerascap.decoders.attention import AttentionDecoder
from kerascap.errors import InputError
from kerascap.features.base_model import BaseModel
from kerascap.formats.search import IMPOSSIBLE
from kerascap.layers.basic import dense
from kerascap.layers.grid import ByHead
from kerascap.layers.inputs import split_inputs, with_inputs
from kerascap.layers.layout import Layout
from kerascap.layers.network import Tensors
from kerascap.layers.tagger import NOUN_LENGTH, KernelTagger
from kerascap.layers.tags import tag_evidence
from kerascap.text import Vocabulary

_READ = 64  # a noun's last coordinates, which vary the most. An export stores these twice


class _FittedTagger(BaseModel):
    def new_vocabulary(
        self, captions: Iterable[str], tokenizer: str, min_count: int | None
    ) -> Vocabulary:
        raise InputError(
            "--decoder attention-tags needs a fitted tagger. Give --init general-small in its "
            "place, or --decoder attention to learn from nothing."
        )


class TaggedAttentionDecoder(AttentionDecoder):
    """Its tagger ranks far more nouns than any captions teach it, so it can write those too.

    At each word, each tag offers one token: its next, if the last word was one of its own, or else
    its first. A token's probability is the sum of writing it and of copying it.

    Args:
        tags: how many of the best nouns it reads.
        nouns, centres, noun_units: the sizes of its `KernelTagger`.
    """

    base_model = _FittedTagger

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        tags: int = 8,
        nouns: int = 8,
        centres: int = 8,
        noun_units: int = 8,
        copy_units: int = 64,
        **options: Any,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, **options)
        units, self._tags = self.embedding.output_dim, min(tags, nouns)
        self.tagger = KernelTagger(feature_shape[-1], centres, nouns, noun_units, name="tagger")
        self.tag_layer = dense(min(noun_units, _READ) + 2 + self._tags, units, "tag", "tanh")
        self.summary_layer = dense(units, units, "tag_summary")
        self.key_layer = dense(2 * units, copy_units, "copy_key")
        self.copy_layer = dense(units, copy_units + 2, "copy_query")

    def tag_evidence(self, features: Any) -> Tensors:
        tagger = self.tagger
        logits = tagger.logits(self._photo_vectors(*split_inputs(features)))
        return tag_evidence(logits, self._noun_tokens, tagger.reliability, self._tags)

    def other_images(self, features: Any, noise: tf.Tensor) -> Any:
        """The tagger's centres are typical photos. The cells stay, so only those can tell."""
        tagger, (image, inputs) = self.tagger, split_inputs(features)
        width, count = tagger.centres.shape
        centres = tf.gather(tf.transpose(tagger.centres), tf.cast(noise * count, tf.int32))
        pooled = centres * width**0.5 / tagger.normalization.scale + tagger.normalization.mean
        if len(self.feature_shape) > 1:
            pooled = tf.concat([pooled[:, None], image[:, 1:]], axis=1)
        return with_inputs(pooled, inputs)

    def encode(self, features: tf.Tensor, training: bool = False, **inputs: tf.Tensor) -> Tensors:
        logits = self.tagger.logits(self._photo_vectors(features, inputs))
        best = tf.math.top_k(tf.nn.log_softmax(logits), self._tags)
        tokens, chances = tf.gather(self._noun_tokens, best.indices), tf.exp(best.values)[..., None]
        ranks = tf.ones_like(chances) * np.eye(self._tags, dtype=np.float32)
        nouns = tf.gather(self.tagger.nouns[:, -_READ:], best.indices)
        nouns = self.input_dropout(nouns, training=training)
        about = [nouns, best.values[..., None] / 4 + 1, chances, ranks]
        tags = self._of_each(self.tag_layer, about)
        keys = self._of_each(self.key_layer, [tags, self.embedding(tokens[:, :, 0])])

        whole, locations = self.encode_image(features, training)
        shares = tf.nn.softmax(best.values)[..., None]
        whole += self.summary_layer(tf.reduce_sum(shares * tags, axis=1))
        context = {"whole": whole, "gates": self.text_lstm.image_gates(whole)}
        context |= {"places": self.place_layer(locations), "tag_tokens": tokens}
        return context | {"tag_keys": keys, "tag_log_probs": best.values}

    def for_steps(self, context: Tensors) -> Tensors:
        if type(self).advance is not TaggedAttentionDecoder.advance:
            return context
        return context | {"places": ByHead.of(context["places"], self.heads)}

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        hidden = super().read(context, layout, training)
        return self._with_offers(hidden, context, layout.words, layout.images)

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        hidden, memory = super().advance(context, state, tokens)
        return self._with_offers(hidden, context, tokens, state["image"]), memory

    def _photo_vectors(self, features: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        return self.tagger(features if len(self.feature_shape) == 1 else features[:, 0])

    @property
    def _noun_tokens(self) -> tf.Tensor:
        return tf.cast(self.tagger.tokens, tf.int32)

    def _of_each(self, layer: Any, parts: list[tf.Tensor]) -> tf.Tensor:
        """Of [images, tags, width], as rows: only those does TFLite multiply in int8."""
        x = tf.concat(parts, axis=2)
        return tf.reshape(layer(tf.reshape(x, [-1, x.shape[2]])), [-1, self._tags, layer.units])

    def _with_offers(
        self, hidden: tf.Tensor, context: Tensors, words: tf.Tensor, images: tf.Tensor
    ) -> tf.Tensor:
        """`hidden` [rows, units], and then the logit and the token of each tag's offer."""
        tokens, keys, log_probs = (
            tf.gather(context[f"tag_{name}"], images) for name in ("tokens", "keys", "log_probs")
        )
        pad, offers, going_on = self.special.pad, tokens[:, :, 0], tf.zeros_like(log_probs)
        for n in range(1, NOUN_LENGTH):
            follows = (tokens[:, :, n - 1] == words[:, None]) & (tokens[:, :, n] != pad)
            offers = tf.where(follows, tokens[:, :, n], offers)
            going_on = tf.maximum(going_on, tf.cast(follows, tf.float32))
        query = self.copy_layer(hidden)
        matches = tf.reduce_sum(query[:, None, 2:] * keys, axis=2) * keys.shape[2] ** -0.5
        logits = matches + log_probs + query[:, :1] * (1 - going_on) + query[:, 1:2] * going_on
        logits += IMPOSSIBLE * tf.cast(offers == pad, tf.float32)
        return tf.concat([hidden, logits, tf.cast(offers, tf.float32)], axis=1)

    def _logits(self, hidden: tf.Tensor) -> tf.Tensor:
        hidden, copying, offers = tf.split(hidden, [-1, self._tags, self._tags], axis=1)
        logits, offers = super()._logits(hidden), tf.cast(offers, tf.int32)
        rows = tf.range(tf.shape(offers)[0])[:, None] + tf.zeros_like(offers)
        places = tf.stack([rows, offers], axis=2)
        # Tags that offer the same token share its gain.
        same = tf.cast(offers[:, :, None] == offers[:, None], tf.float32)
        top = tf.stop_gradient(tf.reduce_max(copying, axis=1, keepdims=True))
        total = tf.reduce_sum(same * tf.exp(copying - top)[:, None], axis=2)
        lead = tf.math.log(total + 1e-20) + top - tf.gather_nd(logits, places)
        gains = tf.nn.relu(lead) + tf.math.log(1 + tf.exp(-tf.abs(lead)))
        gains *= tf.cast(offers != self.special.pad, tf.float32) / tf.reduce_sum(same, axis=2)
        return logits + tf.scatter_nd(places, gains, tf.shape(logits))
