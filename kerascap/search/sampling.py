"""Sampling from the model's own distribution."""

import tensorflow as tf

from kerascap.layers.activations import PROBABILITIES, Activations, record
from kerascap.search.rollout import roll_out
from kerascap.search.step import State, Step, special_ids

_BLOCK = 64  # words


def sample_captions(
    step: Step,
    state: State,
    noise: tf.Tensor,
    temperature: float = 1.0,
    activations: Activations | None = None,
) -> tf.Tensor:
    """One caption for each row of `noise`, uniform in [0, 1); both are [images, samples, time].

    Each word inverts the cumulative distribution at its own number, so a caption does not depend
    on the rest of the batch, as it would with `tf.random.categorical`. The logits are divided by
    `temperature`. `activations` are as for `roll_out`.
    """
    _, samples, max_length = noise.shape
    noise = tf.reshape(noise, [-1])

    def draw(logits: tf.Tensor, rows: tf.Tensor, numbers: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        probs = tf.nn.softmax(logits if temperature == 1 else logits / temperature)
        record(PROBABILITIES, probs)
        words, total = _quantiles(probs, rows, 1 - tf.gather(noise, numbers * max_length + time))
        return tf.where(tf.math.is_finite(total), words, special_ids(step).end)

    return roll_out(step, state, samples, max_length, draw, activations)


def _quantiles(probs: tf.Tensor, rows: tf.Tensor, shares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The word at which each of the `rows` of `probs` reaches its share, and those rows' totals.

    `tf.cumsum` is slow, so it runs over the sums of blocks of words, and then within one block.
    Shares are in (0, 1], so that a word of no probability is never drawn, at either end.
    """
    size = probs.shape[-1]
    count = -(-size // _BLOCK)
    blocks = tf.reshape(tf.pad(probs, [[0, 0], [0, -size % _BLOCK]]), [-1, _BLOCK])
    sums = tf.reshape(tf.reduce_sum(blocks, axis=1), [-1, count])
    edges = tf.gather(tf.pad(tf.cumsum(sums, axis=1), [[0, 0], [1, 0]]), rows)
    level = shares[:, None] * edges[:, -1:]
    block = tf.clip_by_value(tf.searchsorted(edges, level) - 1, 0, count - 1)
    low, high = (tf.gather(edges, block + n, batch_dims=1) for n in (0, 1))
    within = tf.cumsum(tf.gather(blocks, rows * count + block[:, 0]), axis=1)
    word = tf.searchsorted(within, (level - low) / (high - low) * within[:, -1:])
    return (block * _BLOCK + word)[:, 0], edges[:, -1]
