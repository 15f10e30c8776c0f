"""The log-probabilities of chosen words, in two passes over the logits."""

from collections.abc import Callable

import tensorflow as tf

_TINY = 1e-37


def word_log_probs(logits: tf.Tensor, positions: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """`log_softmax(logits)[positions, words]`, for logits [positions, vocabulary].

    Automatic differentiation of that makes five tensors the size of the logits. The gradient is
    onehot - p, so here it is written over p. Values stop falling at log(1e-37); gradients do not.
    """
    places = tf.reshape(tf.stack([positions, words], axis=-1), [-1, 2])

    @tf.custom_gradient
    def chosen(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        probs = tf.nn.softmax(logits)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            totals = tf.math.unsorted_segment_sum(upstream, places[:, 0], tf.shape(probs)[0])
            return tf.tensor_scatter_nd_add(probs * -totals[:, None], places, upstream)

        return tf.math.log(tf.gather_nd(probs, places) + _TINY), gradient

    return tf.reshape(chosen(logits), tf.shape(words))
