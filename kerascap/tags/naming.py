"""`calibration.names`, in TensorFlow ops: whether captions hold nouns."""

import tensorflow as tf

from kerascap.layers.tokens import lower_case


def plain(texts: tf.Tensor) -> tf.Tensor:
    """In lower case, with one space between words and no punctuation."""
    return tf.strings.strip(tf.strings.regex_replace(lower_case(texts), r"[^\pL\pN]+", " "))


def named(captions: tf.Tensor, nouns: tf.Tensor, most_words: int = 4) -> tf.Tensor:
    """bool [images, captions, nouns], of strings [images, captions] and [images, nouns]."""
    words = tf.strings.split(plain(captions))
    phrases = tf.strings.ngrams(words, list(range(1, most_words + 1))).to_tensor(" ")
    forms = plain(nouns)[..., None] + tf.constant(["", "s", "es"])
    return tf.reduce_any(phrases[:, :, None, None] == forms[:, None, :, :, None], axis=[3, 4])
