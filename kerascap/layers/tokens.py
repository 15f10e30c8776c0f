"""Captions as tensors of token ids: words, then the end token, then anything."""

import tensorflow as tf

from kerascap.text.special import DEFAULT_IDS, SpecialIds


def caption_mask(tokens: tf.Tensor, special: SpecialIds = DEFAULT_IDS) -> tf.Tensor:
    """True on each word and on the first end token, false after it and on padding.

    tokens: int32 [..., time]. A caption that is all padding is absent.
    """
    ended = tf.cumsum(tf.cast(tokens == special.end, tf.int32), axis=-1, exclusive=True)
    return (ended + tf.cumsum(tf.cast(tokens == special.pad, tf.int32), axis=-1)) == 0


def caption_weights(tokens: tf.Tensor, special: SpecialIds = DEFAULT_IDS) -> tf.Tensor:
    """`caption_mask` as ones and zeros."""
    return tf.cast(caption_mask(tokens, special), tf.float32)


def with_start(tokens: tf.Tensor, special: SpecialIds = DEFAULT_IDS) -> tf.Tensor:
    """[images, captions, time] to [images, captions, 1 + time], led by the start token."""
    return tf.pad(tokens, [[0, 0], [0, 0], [1, 0]], constant_values=special.start)


def present(references: tf.Tensor, special: SpecialIds) -> tf.Tensor:
    """False for the rows of padding among the references, [images, references]."""
    return references[:, :, 0] != special.pad


def caption_texts(tokens: tf.Tensor, pieces: tf.Tensor) -> tf.Tensor:
    """`tokens` [..., time], padded after the end token, as strings [...]."""
    return tf.strings.reduce_join(tf.gather(pieces, tokens), axis=-1)


def lower_case(texts: tf.Tensor) -> tf.Tensor:
    """A caption may be cut within a character, which is first replaced."""
    return tf.strings.lower(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), "utf-8")
