"""Lookahead (Ren et al. 2017): a value network has a say in which beams survive."""

from dataclasses import dataclass

import tensorflow as tf

from kerascap.search.step import State, Step, row_count, special_ids, take_rows


@dataclass(frozen=True)
class Lookahead:
    """Ranks candidates by weight * (the beam's own score) + (1 - weight) * v(state after the word).

    Attributes:
        step: reads tokens [rows], and gives the value of the state after them [rows].
        state: its state before the start token, one row an image.
    """

    step: Step
    state: State
    weight: float

    def candidates(self, beam_size: int) -> int:
        """How many of a hypothesis's likeliest words are valued; each costs a step."""
        return 2 * beam_size

    def begin(self) -> State:
        first = tf.fill([row_count(self.state)], special_ids(self.step).start)
        value, state = self.step(self.state, first)
        return state | {"value": value}

    def rescore(self, scores: tf.Tensor, state: State, words: tf.Tensor) -> tuple[tf.Tensor, State]:
        """New scores for candidate `words`, both [rows, candidates], and each one's state."""
        state = take_rows(state, tf.range(tf.size(words)) // words.shape[1])
        words = tf.reshape(words, [-1])
        values, after = self.step(state, words)
        finished = words == special_ids(self.step).pad  # such a caption keeps its own value
        values = tf.where(finished, state["value"], values)
        scores = self.weight * scores + (1 - self.weight) * tf.reshape(values, tf.shape(scores))
        return scores, after | {"value": values}
