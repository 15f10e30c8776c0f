"""Counting the n-grams of captions inside the graph, for CIDEr-D and BLEU."""

from typing import NamedTuple

import tensorflow as tf

from kerascap.layers.tokens import caption_mask
from kerascap.text.special import DEFAULT_IDS, SpecialIds

ORDERS = 4
# An n-gram's key is a polynomial of its ids modulo 2**64, so the vocabulary may be of any size.
# Two n-grams share a key about once in 10**19 pairs.
_BASE = 0x5851F42D4C957F2D
_IMAGE_FACTOR = 0x14057B7EF767814F


class NgramCounts(NamedTuple):
    """One row for each distinct n-gram of each image.

    Attributes:
        keys: int64 [ngrams], the same for the same words in any image.
        groups: [ngrams], image * ORDERS + n - 1.
        counts: float32 [ngrams, captions], how often each of the image's captions has it.
        lengths: float32 [images, captions], the end token included.
    """

    keys: tf.Tensor
    groups: tf.Tensor
    counts: tf.Tensor
    lengths: tf.Tensor

    def total(self, values: tf.Tensor) -> tf.Tensor:
        """Add `values` [ngrams, ...] up to [images, ORDERS, ...]."""
        images = tf.shape(self.lengths)[0]
        sums = tf.math.unsorted_segment_sum(values, self.groups, images * ORDERS)
        return tf.reshape(sums, tf.concat([[images, ORDERS], tf.shape(values)[1:]], axis=0))


def side_by_side(samples: tf.Tensor, references: tf.Tensor, special: SpecialIds) -> tf.Tensor:
    """Both as one tensor, [images, samples + references, time]."""
    time = tf.maximum(tf.shape(samples)[2], tf.shape(references)[2])
    parts = [
        tf.pad(x, [[0, 0], [0, 0], [0, time - tf.shape(x)[2]]], constant_values=special.pad)
        for x in (samples, references)
    ]
    return tf.concat(parts, axis=1)


def count_ngrams(captions: tf.Tensor, special: SpecialIds = DEFAULT_IDS) -> NgramCounts:
    """Count the 1- to 4-grams of `captions` [images, captions, time], the end token as a word."""
    mask = caption_mask(captions, special)
    places = tf.where(mask)
    words = tf.cast(tf.gather_nd(captions, places), tf.int64) + 1  # a leading 0 would not count
    keys = [words]
    for _ in range(ORDERS - 1):
        keys.append(tf.roll(keys[-1], 1, axis=0) * _BASE + words)

    # The n-gram that ends at a word exists if n - 1 words come before it.
    orders, ends = tf.unstack(
        tf.where(places[None, :, 2] >= tf.range(ORDERS, dtype=tf.int64)[:, None]), 2, axis=1
    )
    keys = tf.gather(tf.concat(keys, axis=0), orders * tf.shape(words, tf.int64)[0] + ends)
    images, slots = tf.gather(places[:, 0], ends), tf.gather(places[:, 1], ends)
    distinct, rows = tf.unique(keys + images * _IMAGE_FACTOR, out_idx=tf.int64)

    count, width = tf.shape(distinct, tf.int64)[0], tf.shape(captions, tf.int64)[1]
    counts = tf.math.unsorted_segment_sum(
        tf.ones_like(rows, tf.float32), rows * width + slots, count * width
    )
    groups = tf.math.unsorted_segment_max(images * ORDERS + orders, rows, count)
    return NgramCounts(
        keys=distinct - groups // ORDERS * _IMAGE_FACTOR,
        groups=groups,
        counts=tf.reshape(counts, [count, width]),
        lengths=tf.reduce_sum(tf.cast(mask, tf.float32), axis=2),
    )
