"""try and except, inside a graph."""

from collections.abc import Callable

import tensorflow as tf


def attempt(compute: Callable[[], tf.Tensor], fallback: tf.Tensor) -> tf.Tensor:
    """`compute()`, or `fallback` if one of its ops fails. Only tf.data can catch such a failure."""
    result = tf.data.Dataset.from_tensors(0).map(lambda _: compute()).ignore_errors()
    return result.concatenate(tf.data.Dataset.from_tensors(fallback)).take(1).get_single_element()
