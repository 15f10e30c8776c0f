"""Smoothed sentence BLEU-4 on token ids, inside the graph."""

import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.layers.tokens import present
from kerascap.rewards.ngrams import count_ngrams, side_by_side
from kerascap.rewards.words import OverlapReward


class BleuReward(OverlapReward):
    """BLEU-4 with one added to the counts of 2- to 4-grams (Lin and Och 2004).

    The end token counts as a word. The brevity penalty takes the closest reference length.
    """

    def on_words(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        count = tf.shape(samples)[1]
        ngrams = count_ngrams(side_by_side(samples, batch.references, batch.special), batch.special)
        ours = ngrams.counts[:, :count]
        allowed = tf.reduce_max(ngrams.counts[:, count:], axis=1, keepdims=True)
        smoothing = tf.constant([[0.0], [1.0], [1.0], [1.0]])
        matched = ngrams.total(tf.minimum(ours, allowed)) + smoothing  # [images, orders, samples]
        precisions = tf.math.divide_no_nan(matched, ngrams.total(ours) + smoothing)

        length, theirs = ngrams.lengths[:, :count], ngrams.lengths[:, count:]
        theirs = tf.where(present(batch.references, batch.special), theirs, 1e6)
        # Of two lengths equally close, the shorter wins.
        closest = tf.argmin(tf.abs(theirs[:, None] - length[..., None] + 0.25), axis=2)
        target = tf.gather(theirs, closest, batch_dims=1)
        brevity = tf.exp(tf.minimum(1 - target / tf.maximum(length, 1.0), 0.0))
        return brevity * tf.reduce_prod(precisions, axis=1) ** 0.25
