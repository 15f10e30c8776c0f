"""The loop under greedy search and sampling."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerascap.layers.activations import Activations, recording, written
from kerascap.layers.precision import fixed_weights
from kerascap.search.step import State, Step, any_rows, row_count, special_ids, take_rows

# (logits [rows, vocabulary], each open caption's row, each open caption's number, time) to words
Choose = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def roll_out(
    step: Step,
    state: State,
    copies: int,
    max_length: int,
    choose: Choose,
    activations: Activations | None = None,
) -> tf.Tensor:
    """Write `copies` captions an image, a word at a time: int32 [images, copies, max_length].

    Finished captions leave the batch, and copies that still agree share one row of the state.
    `activations`, if given, are filled with what the steps record under their names.
    """
    activations = {} if activations is None else activations
    images, special = row_count(state), special_ids(step)

    def extend(
        time: tf.Tensor,
        state: State,
        last: tf.Tensor,
        numbers: tf.Tensor,
        rows: tf.Tensor,
        tokens: tf.Tensor,
        kept: Activations,
    ) -> tuple[Any, ...]:
        with recording() as recorded:
            logits, state = step(state, last)
            words = choose(logits, rows, numbers, time)
        size, kept = logits.shape[-1], written(kept, time, {name: recorded[name] for name in kept})
        tokens = tf.tensor_scatter_nd_update(tokens, (numbers * max_length + time)[:, None], words)
        going = tf.where(words != special.end)[:, 0]
        choices = tf.cast(rows, tf.int64) * size + tf.cast(words, tf.int64)
        choices, rows = tf.unique(tf.gather(choices, going))
        state, last = take_rows(state, choices // size), tf.cast(choices % size, tf.int32)
        return time + 1, state, last, tf.gather(numbers, going), rows, tokens, kept

    numbers = tf.range(images * copies)
    tokens = tf.fill([images * copies * max_length], special.pad)
    first = tf.fill([images], special.start)
    shapes = tf.TensorShape([]), any_rows(state), *[tf.TensorShape([None])] * 4
    unknown = tf.nest.map_structure(lambda _: tf.TensorShape(None), activations)
    with fixed_weights():
        *_, tokens, kept = tf.while_loop(
            lambda time, state, last, *_: (time < max_length) & (tf.size(last) > 0),
            extend,
            (tf.constant(0), state, first, numbers, numbers // copies, tokens, dict(activations)),
            shape_invariants=(*shapes, unknown),
        )
    activations.update(kept)
    return tf.reshape(tokens, [images, copies, max_length])
