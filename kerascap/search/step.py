"""All that a search knows of a model: a step function, and a state with one row a hypothesis."""

from collections.abc import Callable

import tensorflow as tf

from kerascap.formats.search import IMPOSSIBLE
from kerascap.text.special import DEFAULT_IDS, SpecialIds

State = dict[str, tf.Tensor]
# (state, last tokens [rows]) to (logits [rows, vocabulary], new state)
Step = Callable[[State, tf.Tensor], tuple[tf.Tensor, State]]


def special_ids(step: Step) -> SpecialIds:
    """A network's step has its vocabulary's; a plain function has the default ones."""
    return getattr(step, "special", DEFAULT_IDS)


def row_count(state: State) -> tf.Tensor:
    return tf.shape(next(iter(state.values())))[0]


def take_rows(state: State, rows: tf.Tensor) -> State:
    return {name: tf.gather(part, rows) for name, part in state.items()}


def any_rows(state: State) -> dict[str, tf.TensorShape]:
    """Shape invariants for a loop that may change the number of rows, and fill an empty axis."""
    return {
        name: tf.TensorShape([None, *(size or None for size in part.shape[1:])])
        for name, part in state.items()
    }


def without_empty_caption(scores: tf.Tensor, time: tf.Tensor, end: int) -> tf.Tensor:
    """`scores` [..., vocabulary] with the end token ruled out as the first token."""
    penalty = tf.where(tf.equal(time, 0), IMPOSSIBLE, 0.0)
    return scores + penalty * tf.one_hot(end, scores.shape[-1])
