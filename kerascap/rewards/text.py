"""A reward written in plain Python, over decoded strings."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Self

import numpy as np
import tensorflow as tf

from kerascap.features.batches import Batch, TrainingSet
from kerascap.rewards.reward import RewardContext


class TextReward:
    """Makes a reward of `function(caption: str, references: list[str]) -> float`; a decorator.

    A function with a third parameter also gets the image's name. Every step waits for Python, so
    this is slower than a reward of TensorFlow ops.

    Args:
        data: what is trained on, to decode by. A run gives it.
    """

    def __init__(self, function: Callable[..., float], data: TrainingSet | None = None) -> None:
        update_wrapper(self, function)
        self.function, self.data = function, data

    def for_training(self, context: RewardContext) -> Self:
        return type(self)(self.function, context.data)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        if (data := self.data) is None:
            raise ValueError("Outside a run, a TextReward needs the data: TextReward(f, data)")
        third = list(inspect.signature(self.function).parameters.values())[2:3]
        names = [batch.names for parameter in third if parameter.default is parameter.empty]

        def scores(samples: np.ndarray, references: np.ndarray, *names: np.ndarray) -> np.ndarray:
            rewards = np.empty(samples.shape[:2], np.float32)
            for image, captions in enumerate(samples.tolist()):
                texts = [text for text in map(data.decode, references[image].tolist()) if text]
                name = [column[image].decode() for column in names]
                rewards[image] = [self.function(data.decode(c), texts, *name) for c in captions]
            return rewards

        rewards = tf.numpy_function(scores, [samples, batch.references, *names], tf.float32)
        return tf.ensure_shape(rewards, samples.shape[:2])
