"""Ruling out the repeats of `text/repeats.py` (after Paulus et al. 2018), in any search."""

import numpy as np
import tensorflow as tf

from kerascap.formats.search import IMPOSSIBLE
from kerascap.layers.network import StepFunction
from kerascap.search.step import State, Step, row_count, special_ids
from kerascap.text import Vocabulary
from kerascap.text.repeats import can_be_blocked, is_unspaced, is_word, starts_word

HISTORY = "words_written"  # its name in a state
_HASHES = 1_000_003  # a TFLite state is float32, which holds these numbers exactly


class RepeatBlocker:
    """It compares words, whatever their case and punctuation, and however tokens split them.

    A word of one token has that token's number, and a longer one a hash past those. Only the first
    kind is blocked: when a longer word starts, it could still become another.
    """

    def __init__(self, vocabulary: Vocabulary, max_length: int) -> None:
        numbers = {"": 0}  # punctuation and special tokens
        words = (piece.lower() if is_word(piece) else "" for piece in vocabulary.pieces)
        self._numbers = np.array([numbers.setdefault(w, len(numbers)) for w in words], np.int32)
        self._starts = np.array(list(map(starts_word, vocabulary.pieces)), np.int32)
        self._unspaced = np.array(list(map(is_unspaced, vocabulary.pieces)), np.float32)
        blockable = [can_be_blocked(piece, vocabulary) for piece in vocabulary.pieces]
        self._count, self._length = len(numbers), max(max_length, 3 + int(self._unspaced.any()))
        self._blockable = np.where(blockable, self._numbers, np.int32(self._count))

    def initial_state(self, rows: int | tf.Tensor) -> State:
        """The words so far, the latest last."""
        return {HISTORY: tf.zeros([rows, self._length], tf.int32)}

    def around(self, step: Step) -> StepFunction:
        """`step`, for a state that also has `initial_state`."""

        def blocked(state: State, tokens: tf.Tensor) -> tuple[tf.Tensor, State]:
            words = self._extended(state[HISTORY], tokens)
            logits, state = step({k: v for k, v in state.items() if k != HISTORY}, tokens)
            return logits + IMPOSSIBLE * self._repeats(words), state | {HISTORY: words}

        return StepFunction(blocked, special_ids(step))

    def start(self, step: Step, state: State) -> tuple[StepFunction, State]:
        return self.around(step), state | self.initial_state(row_count(state))

    def _extended(self, words: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        number, starts = (tf.gather(x, tokens)[:, None] for x in (self._numbers, self._starts))
        last = words[:, -1:]
        longer = tf.where(number > 0, (last * 31 + number) % _HASHES + self._count + 1, last)
        going_on = tf.concat([words[:, :-1], longer], axis=1)
        return going_on + starts * (tf.concat([words[:, 1:], number], axis=1) - going_on)

    def _repeats(self, words: tf.Tensor) -> tf.Tensor:
        """1 at each token that would be a repeat, [rows, vocabulary]."""
        same = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == words[:, -1:])
        spaced = self._tokens_of([words[:, 2:] * tf.cast(same, tf.int32), words[:, -1:]])
        if not self._unspaced.any():
            return spaced
        same = same[:, 1:] & (words[:, :-3] == words[:, -3:-2])
        doubling = words[:, -2:-1] * tf.cast(words[:, -3:-2] == words[:, -1:], tf.int32)
        unspaced = self._tokens_of([words[:, 3:] * tf.cast(same, tf.int32), doubling])
        return spaced + self._unspaced * (unspaced - spaced)

    def _tokens_of(self, words: list[tf.Tensor]) -> tf.Tensor:
        """1 at each token that spells one of a row's `words`, and can be blocked."""
        banned = tf.concat(words, axis=1)
        banned *= tf.cast(banned < self._count, tf.int32)
        rows, width = banned.shape[0] or tf.shape(banned)[0], self._count + 1
        places = tf.reshape(banned + tf.range(rows)[:, None] * width, [-1, 1])
        hits = tf.scatter_nd(places, tf.ones_like(places[:, 0], tf.float32), [rows * width])
        return tf.minimum(tf.gather(tf.reshape(hits, [rows, width]), self._blockable, axis=1), 1.0)
