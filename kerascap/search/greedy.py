"""Greedy search: the likeliest word at each step."""

import tensorflow as tf

from kerascap.search.rollout import roll_out
from kerascap.search.step import State, Step, special_ids, without_empty_caption


def greedy_search(step: Step, state: State, max_length: int) -> tf.Tensor:
    """int32 [images, max_length]: words, the end token if it came in time, then padding."""

    def likeliest(logits: tf.Tensor, rows: tf.Tensor, _: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        logits = without_empty_caption(logits, time, special_ids(step).end)
        return tf.gather(tf.argmax(logits, axis=1, output_type=tf.int32), rows)

    return roll_out(step, state, 1, max_length, likeliest)[:, 0]
