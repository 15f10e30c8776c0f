"""The log-probabilities of chosen words, in two passes over the logits."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from kerascap.layers.precision import matmul, rounded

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
        return chosen_log(probs, places), lambda upstream: logit_gradient(probs, places, upstream)

    return tf.reshape(chosen(logits), tf.shape(words))


def chosen_log(probs: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.math.log(tf.cast(tf.gather_nd(probs, places), tf.float32) + _TINY)


def logit_gradient(
    probs: tf.Tensor, places: tf.Tensor, upstream: tf.Tensor, others: tf.Tensor | float = 0.0
) -> tf.Tensor:
    """From that of log p at `places` [n, 2]. `others` [positions] is what else falls on -log Z."""
    totals = tf.math.unsorted_segment_sum(upstream, places[:, 0], tf.shape(probs)[0]) + others
    return tf.tensor_scatter_nd_add(probs * -totals[:, None], places, upstream)


def output_layer_gradient(
    hidden: tf.Tensor, kernel: tf.Tensor, probs: tf.Tensor, places: tf.Tensor, upstream: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """`logit_gradient`, carried on to the three terms of `hidden @ kernel + bias`.

    The one-hot term and that of p go their own ways, so nothing the size of the logits is made.
    In bfloat16, a near-certain word thus has as large a rounding error as any other word.
    """
    (positions, words), count, size = tf.unstack(places, 2, 1), tf.shape(hidden)[0], kernel.shape[1]
    add_up = tf.math.unsorted_segment_sum
    vectors, weights = tf.transpose(rounded(kernel)), upstream[:, None]
    totals = add_up(weights, positions, count)
    d_hidden = add_up(weights * tf.cast(tf.gather(vectors, words), tf.float32), positions, count)
    d_kernel = tf.transpose(add_up(weights * tf.gather(hidden, positions), words, size))
    return (
        d_hidden - totals * matmul(probs, vectors),
        d_kernel - matmul(totals * hidden, probs, transpose_a=True),
        add_up(upstream, words, size) - matmul(totals, probs, transpose_a=True)[0],
    )


def word_log_probs_and_means(
    logits: tf.Tensor, positions: tf.Tensor, words: tf.Tensor, weights: np.ndarray
) -> tuple[tf.Tensor, tf.Tensor]:
    """`word_log_probs`, and `log_softmax(logits) @ weights` at the same `positions`.

    `weights` [vocabulary] sum to 1, so the second's gradient is weights - p.
    """
    places = tf.reshape(tf.stack([positions, words], axis=-1), [-1, 2])

    @tf.custom_gradient
    def both(logits: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tf.Tensor]]:
        probs = tf.nn.softmax(logits)
        log_sums = tf.reduce_max(logits, axis=1) - tf.math.log(tf.reduce_max(probs, axis=1))

        def gradient(of_words: tf.Tensor, of_means: tf.Tensor) -> tf.Tensor:
            of_means = tf.convert_to_tensor(of_means)
            spread = tf.matmul(of_means[:, None], weights[None])
            return logit_gradient(probs, places, of_words, of_means) + spread

        chosen = tf.gather_nd(logits, places) - tf.gather(log_sums, places[:, 0])
        return (chosen, tf.matmul(logits, weights[:, None])[:, 0] - log_sums), gradient

    chosen, means = both(logits)
    return tf.reshape(chosen, tf.shape(words)), tf.gather(means, positions)
