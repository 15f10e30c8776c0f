"""Captions as tensors of token ids: words, then the end token, then anything."""

import tensorflow as tf

from kerascap.text import END, PAD, START


def caption_mask(tokens: tf.Tensor) -> tf.Tensor:
    """True on each word and on the first end token, false after it and on padding.

    tokens: int32 [..., time]. A caption that is all padding is absent.
    """
    ended = tf.cumsum(tf.cast(tokens == END, tf.int32), axis=-1, exclusive=True)
    return (ended + tf.cumsum(tf.cast(tokens == PAD, tf.int32), axis=-1)) == 0


def caption_weights(tokens: tf.Tensor) -> tf.Tensor:
    """`caption_mask` as ones and zeros."""
    return tf.cast(caption_mask(tokens), tf.float32)


def with_start(tokens: tf.Tensor) -> tf.Tensor:
    """[images, captions, time] to [images, captions, 1 + time], led by the start token."""
    return tf.pad(tokens, [[0, 0], [0, 0], [1, 0]], constant_values=START)
