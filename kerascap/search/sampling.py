"""Sampling from the model's own distribution."""

import tensorflow as tf

from kerascap.search.rollout import roll_out
from kerascap.search.step import State, Step, special_ids


def sample_captions(
    step: Step, state: State, noise: tf.Tensor, temperature: float = 1.0
) -> tf.Tensor:
    """One caption for each row of `noise`, uniform in [0, 1); both are [images, samples, time].

    Each word inverts the cumulative distribution at its own number, so a caption does not depend
    on the rest of the batch, as it would with `tf.random.categorical`. The logits are divided by
    `temperature`.
    """
    _, samples, max_length = noise.shape
    noise = tf.reshape(noise, [-1])

    def draw(logits: tf.Tensor, rows: tf.Tensor, numbers: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        logits = logits if temperature == 1 else logits / temperature
        cumulative = tf.gather(tf.cumsum(tf.nn.softmax(logits), axis=1), rows)
        # In (0, total], so that a word of no probability is never drawn, at either end.
        level = (1 - tf.gather(noise, numbers * max_length + time))[:, None] * cumulative[:, -1:]
        words = tf.searchsorted(cumulative, level)[:, 0]
        return tf.where(tf.math.is_finite(level[:, 0]), words, special_ids(step).end)

    return roll_out(step, state, samples, max_length, draw)
