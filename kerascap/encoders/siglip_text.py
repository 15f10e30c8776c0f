"""SigLIP's text tower (Zhai et al. 2023), frozen: from strings to vectors, in TensorFlow ops."""

import re
import string
from pathlib import Path

import keras
import tensorflow as tf

from kerascap.encoders.tensors import Tensors
from kerascap.encoders.vit import siglip_text
from kerascap.errors import InputError
from kerascap.layers.tokens import lower_case

PIECES = "spiece.model"
_END = 1  # the token that ends a text, and pads it
_PUNCTUATION = f"[{re.escape(string.punctuation)}]"


class SiglipText:
    """Made from the weights `file` of a transformers checkpoint, with its tokenizer beside it.

    Every text is padded to SigLIP's 64 tokens, though the padding is three quarters of the work.
    The tower keeps results in those positions: with them merged or left out, it ranks a photo's
    captions differently.
    """

    def __init__(self, file: Path) -> None:
        try:
            from tensorflow_text import SentencepieceTokenizer
        except ImportError:
            raise InputError(
                "SigLIP reads text with tensorflow-text, which has no build for Windows. Use WSL."
            ) from None
        self._tokenizer = SentencepieceTokenizer((file.parent / PIECES).read_bytes())
        tensors = Tensors(file)
        self.length, self.width = tensors["text_model.embeddings.position_embedding.weight"].shape
        tokens = keras.Input([self.length], dtype="int32")
        self._network = keras.Model(tokens, siglip_text(tokens, tensors))
        self._network.trainable = False

    def tokenize(self, texts: tf.Tensor) -> tf.Tensor:
        """string [texts] to int32 [texts, length], as transformers' SiglipTokenizer pads them."""
        tokens = self._tokenizer.tokenize(_canonical(texts))[:, : self.length - 1]
        return tokens.to_tensor(_END, shape=[None, self.length])

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """string [texts] to unit vectors [texts, width]. Each distinct text is computed once."""
        distinct, index = tf.unique(_canonical(texts))
        vectors = tf.cast(self._network(self.tokenize(distinct)), tf.float32)
        return tf.gather(tf.math.l2_normalize(vectors, axis=1), index)


def _canonical(texts: tf.Tensor) -> tf.Tensor:
    """As SigLIP's texts were in its training: in lower case, without punctuation."""
    texts = tf.strings.regex_replace(lower_case(texts), _PUNCTUATION, "")
    return tf.strings.strip(tf.strings.regex_replace(texts, r"\s+", " "))
