"""SmolVLM with the photo's tags in its prompt (Fei et al. 2023)."""

from typing import Any

import numpy as np
import tensorflow as tf

from kerascap.decoders.smolvlm import SmolVLMDecoder
from kerascap.features.siglip import SiglipVector
from kerascap.layers.network import Tensors
from kerascap.layers.tags import tag_evidence
from kerascap.tags.inputs import TagTokens, nearest_nouns
from kerascap.tags.nouns import LIKELY, SCALE, shipped_nouns
from kerascap.text.chat import TAG_LENGTH, TAG_TOKENS, TAGS, TAGS_CLOSE, TAGS_JOIN, TAGS_OPEN


class TaggedSmolVLMDecoder(SmolVLMDecoder):
    """It is asked "Tags: trombone, brass, horn." and then its prompt.

    SigLIP knows far more nouns than the language model can recognise. RL cannot pay for a word that
    is never sampled, and the tags bring those words into the samples.
    """

    needs = (SiglipVector(),)
    _spelling = TagTokens(TAGS, TAG_LENGTH)

    @property
    def _noun_tokens(self) -> np.ndarray:
        return self._spelling.table(self._frozen.vocabulary)

    def tag_evidence(self, features: Any) -> Tensors:
        nouns = shipped_nouns()
        scores = tf.matmul(features[SiglipVector.name], nouns.vectors, transpose_b=True)
        logits = SCALE * (scores + nouns.bias)
        return tag_evidence(logits, self._noun_tokens, nouns.reliability, LIKELY)

    def other_images(self, features: Any, noise: tf.Tensor) -> Any:
        """Each image with the tags of another subject."""
        vectors = shipped_nouns().vectors
        nouns = tf.cast(noise * len(vectors), tf.int32)
        return features | {SiglipVector.name: tf.gather(vectors, nouns)}

    def prompt_tokens(  # type: ignore[override]
        self, siglip: tf.Tensor, prompt: tf.Tensor | None = None
    ) -> tf.Tensor:
        tags = tf.gather(self._noun_tokens, nearest_nouns(shipped_nouns(), siglip, TAGS))

        def for_each_image(tokens: list[int]) -> tf.Tensor:
            return tf.tile(tf.constant([tokens], tf.int32), [tf.shape(tags)[0], 1])

        encode, parts = self._frozen.vocabulary.encode_verbatim, []
        for number, tag in enumerate(tf.unstack(tags, axis=1)):
            parts += [for_each_image(encode(TAGS_JOIN if number else TAGS_OPEN)), tag]
        listed = _padding_last(tf.concat(parts, axis=1), self.special.pad)[:, :TAG_TOKENS]
        asked = for_each_image(self._frozen.prompt) if prompt is None else prompt
        tokens = tf.concat([listed, for_each_image(encode(TAGS_CLOSE)), asked], axis=1)
        return _padding_last(tokens, self.special.pad)


def _padding_last(tokens: tf.Tensor, pad: int) -> tf.Tensor:
    """[images, length], otherwise in the same order. TFLite has no stable sort."""
    places = tf.cumsum(tf.cast(tokens != pad, tf.int32), axis=1) - 1
    moved = tf.one_hot(places, tokens.shape[1]) * tf.cast(tokens - pad, tf.float32)[..., None]
    return tf.cast(tf.reduce_sum(moved, axis=1), tf.int32) + pad
