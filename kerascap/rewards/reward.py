"""The one interface of all rewards."""

from typing import Protocol

import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.layers.tokens import caption_weights


class Reward(Protocol):
    """Any function or object that scores sampled captions with TensorFlow ops."""

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        """Score `samples`, int32 [images, samples, time].

        Returns [images, samples], or [images, samples, time] for a reward paid step by step.
        What is paid at a step must not depend on later words.
        """
        ...


def per_step(rewards: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
    """Either form of reward as [images, samples, time]; a caption's is paid at its last token."""
    rewards = tf.cast(rewards, tf.float32)
    if rewards.shape.rank == 2:
        return rewards[..., None] * last_step(samples)
    if rewards.shape.rank == 3:
        return rewards * caption_weights(samples)
    raise ValueError(
        f"A reward is [images, samples] or [images, samples, time], not {rewards.shape}"
    )


def last_step(samples: tf.Tensor) -> tf.Tensor:
    """1 at each caption's last token and 0 elsewhere, [images, samples, time]."""
    weights = caption_weights(samples)
    return weights - tf.pad(weights[:, :, 1:], [[0, 0], [0, 0], [0, 1]])


def present(references: tf.Tensor) -> tf.Tensor:
    """False for the rows of padding among the references, [images, references]."""
    return references[:, :, 0] != 0


def pay_for_best_reference(costs: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Costs [images, samples, references, time] to rewards [images, samples, time].

    A caption pays its total against the reference that suits it best. Each step pays the rise in
    the lowest total so far, which adds up to that without looking at later words.
    """
    totals = tf.where(present(references)[:, None, :, None], tf.cumsum(costs, axis=3), 1e9)
    lowest = tf.reduce_min(totals, axis=2)
    return tf.pad(lowest[:, :, :-1], [[0, 0], [0, 0], [1, 0]]) - lowest
