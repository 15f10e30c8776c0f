"""Keeping what a roll-out computes, step by step, for its gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import tensorflow as tf

from kerascap._support.context import set_to

PROBABILITIES = "probabilities"

# By a layer's name, a TensorArray or a tuple of them, with an entry [rows, width] a step.
Activations = dict[str, Any]

_RECORDED: ContextVar[dict[str, Any] | None] = ContextVar("recorded", default=None)


def step_array(width: int, dtype: str = "float32") -> tf.TensorArray:
    return tf.TensorArray(
        dtype,
        0,
        dynamic_size=True,
        clear_after_read=False,
        infer_shape=False,
        element_shape=[None, width],
    )


def joined(array: tf.TensorArray, width: int) -> tf.Tensor:
    return tf.reshape(array.concat(), [-1, width])


def record(name: str, values: Any) -> None:
    """It does nothing outside `recording`."""
    if (recorded := _RECORDED.get()) is not None:
        recorded[name] = values


@contextmanager
def recording() -> Iterator[dict[str, Any]]:
    recorded: dict[str, Any] = {}
    with set_to(_RECORDED, recorded):
        yield recorded


def written(arrays: Any, time: tf.Tensor, values: Any) -> Any:
    """`arrays` with `values`, of the same structure, as their entries at `time`."""
    return tf.nest.map_structure(
        lambda array, value: array.write(time, tf.cast(value, array.dtype)), arrays, values
    )
