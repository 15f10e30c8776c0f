"""Overlap rewards for a vocabulary whose tokens are not the scorer's words.

Some have tokens for capitals and punctuation, and many ways to split a word. So captions
are spelt out and cut into words inside the graph, and each word is numbered by its hash.
"""

from typing import Self

import tensorflow as tf

from kerascap.errors import InputError
from kerascap.features.batches import Batch
from kerascap.layers.tokens import caption_mask, caption_texts, lower_case
from kerascap.rewards.reward import RewardContext
from kerascap.text import SpecialIds, Vocabulary
from kerascap.text.special import DEFAULT_IDS

_FIRST_WORD, _WORDS = 4, 2**31 - 8
_LETTER = r"[\pL\pN\pM]"
# What the official tokenizer does to nearly all captions, as replacements in this order.
_RULES = (
    ("’", "'"),
    (r"(\pN)([:,])(\pN)", r"\1\2\2\3"),  # 3:30 and 1,000 are words: doubled, the sign survives
    (r"(^|[^:,])[:,]([^:,]|$)", r"\1 \2"),
    (r"""[?!;"`‘“”„«»…–—。、！？，]|--+|\.\.+""", " "),
    (r"([()\[\]{}#$%&*+<=>])", r" \1 "),
    (r"(^|\s)[-.',:]+|[-.',:]+(\s|$)", " "),
    (rf"({_LETTER})(n't|'s|'m|'d|'re|'ve|'ll)(\s|$)", r"\1 \2 "),
    (r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\pM*)", r" \1 "),
)


def caption_words(
    tokens: tf.Tensor, special: SpecialIds, pieces: tf.Tensor, *first_rules: tuple[str, str]
) -> tf.RaggedTensor:
    """The scorer's words [images * captions, words] in `tokens` [images, captions, time]."""
    tokens = tf.where(caption_mask(tokens, special), tokens, special.pad)
    # A reference's rare words have ids past the vocabulary. Each stays a word of its own.
    rare = tf.range(tf.size(pieces), tf.maximum(tf.reduce_max(tokens) + 1, tf.size(pieces)))
    pieces = tf.concat([pieces, " \ue000" + tf.strings.as_string(rare)], axis=0)
    texts = lower_case(tf.reshape(caption_texts(tokens, pieces), [-1]))
    for pattern, replacement in (*first_rules, *_RULES):
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.split(texts)


class OverlapReward:
    """A reward that compares words. A subclass writes `on_words`.

    Args:
        vocabulary: is needed if it is a cased or a pretrained one.
    """

    _pieces: tf.Tensor | None = None

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        if vocabulary is not None and vocabulary.keeps_case:
            self._pieces = tf.constant(vocabulary.piece_bytes)

    @classmethod
    def for_training(cls, context: RewardContext) -> Self:
        return cls(context.data.vocabulary)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        if batch.keeps_case and self._pieces is None:
            raise InputError(
                f"{type(self).__name__} compares words, and this vocabulary's tokens have case and "
                "punctuation. Give it `vocabulary=`, or get it from `make_reward`."
            )
        samples, _ = self.as_words(samples, batch.special)
        references, special = self.as_words(batch.references, batch.special)
        return self.on_words(samples, batch._replace(references=references).with_special(special))

    def on_words(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        raise NotImplementedError

    def as_words(self, tokens: tf.Tensor, special: SpecialIds) -> tuple[tf.Tensor, SpecialIds]:
        """`tokens` [images, captions, time] with an id a word, and the special ids among those."""
        if self._pieces is None:
            return tokens, special
        words = caption_words(tokens, special, self._pieces)
        ids = tf.cast(tf.strings.to_hash_bucket_fast(words, _WORDS), tf.int32) + _FIRST_WORD
        ids = tf.pad(ids.to_tensor(DEFAULT_IDS.pad), [[0, 0], [0, 1]])
        ends = (tokens == special.end) & caption_mask(tokens, special)
        ended = tf.reshape(tf.reduce_any(ends, axis=2), [-1])
        last = tf.where(ended, words.row_lengths(), -1)
        ids += tf.one_hot(last, tf.shape(ids)[1], DEFAULT_IDS.end, 0)
        images, captions, _ = tf.unstack(tf.shape(tokens))
        return tf.reshape(ids, [images, captions, tf.shape(ids)[1]]), DEFAULT_IDS
