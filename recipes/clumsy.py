"""A penalty for two faults that CIDEr does not see, or even pays for."""

from typing import Self

import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.rewards import RewardContext
from kerascap.text import Vocabulary

_FUNCTION_WORDS = """
    a an the and or of in on at to with by for from is are it its his her their that next near
    under over beside against behind into up down some two each other
""".split()  # noqa: SIM905
_AN_ANYWAY, _A_ANYWAY = ("hour",), ("uni", "use", "uk", "ute", "eu", "one")


class ClumsyReward:
    """-1 for each "a bridge with a bridge", and for each "a" where "an" is right, or the reverse.

    A word counts as repeated only where it ends both phrases, so "a tennis ball on a tennis court"
    is free.
    """

    needs_references = False

    def __init__(self, vocabulary: Vocabulary) -> None:
        words = [piece.strip().lower() for piece in vocabulary.pieces]
        stems = {word.removesuffix("s"): n for n, word in enumerate(words)}
        self._stems = tf.constant([stems[word.removesuffix("s")] for word in words])
        self._content = tf.constant([w.isalpha() and w not in _FUNCTION_WORDS for w in words])
        self._verbs = tf.constant([word.endswith(("ing", "ed")) for word in words])
        self._articles = tf.constant([{"a": 0, "an": 1}.get(word, 2) for word in words])
        vowels = (w.startswith((*"aeiou", *_AN_ANYWAY)) > w.startswith(_A_ANYWAY) for w in words)
        self._wrong_articles = tf.constant([int(not vowel) for vowel in vowels])

    @classmethod
    def for_training(cls, context: RewardContext) -> Self:
        return cls(context.data.vocabulary)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        tokens = tf.where(batch.caption_mask(samples), samples, batch.special.pad)
        after = tf.pad(tokens[..., 1:], [[0, 0], [0, 0], [0, 1]], constant_values=batch.special.pad)
        goes_on = tf.gather(self._content, after) & ~tf.gather(self._verbs, after)
        ends, stems = tf.gather(self._content, tokens) & ~goes_on, tf.gather(self._stems, tokens)
        same = (stems[..., None] == stems[:, :, None]) & ends[..., None] & ends[:, :, None]
        others = tf.reduce_sum(tf.cast(same, tf.float32), axis=3) - tf.cast(ends, tf.float32)
        wrong = tf.gather(self._articles, tokens) == tf.gather(self._wrong_articles, after)
        return -tf.reduce_sum(others / 2 + tf.cast(wrong, tf.float32), axis=2)
