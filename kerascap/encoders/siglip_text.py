"""SigLIP's text tower (Zhai et al. 2023), frozen: from strings to vectors, in TensorFlow ops."""

import re
import string
from itertools import count, takewhile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from kerascap.encoders.tensors import Tensors
from kerascap.errors import InputError
from kerascap.layers import onednn
from kerascap.layers.frozen import FrozenDense
from kerascap.layers.precision import frozen_dtype
from kerascap.layers.tokens import lower_case

PIECES = "spiece.model"
_HEADS, _EPSILON = 12, 1e-6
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
        self._network = TextNetwork(Tensors(file), frozen_dtype())
        self.length, self.width = self._network.positions.shape

    def tokenize(self, texts: tf.Tensor) -> tf.Tensor:
        """string [texts] to int32 [texts, length], as transformers' SiglipTokenizer pads them."""
        tokens = self._tokenizer.tokenize(_canonical(texts))[:, : self.length - 1]
        return tokens.to_tensor(_END, shape=[None, self.length])

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """string [texts] to unit vectors [texts, width]. Each distinct text is computed once."""
        distinct, index = tf.unique(_canonical(texts))
        vectors = self._network.vectors(self.tokenize(distinct))
        return tf.gather(tf.math.l2_normalize(vectors, axis=1), index)


class TextNetwork(keras.layers.Layer):
    """The tower itself. Its matrices are in `product_dtype`, and its sums and norms in float32."""

    def __init__(self, tensors: Tensors, product_dtype: str = "float32") -> None:
        super().__init__(dtype="float32", trainable=False)
        table = tensors["text_model.embeddings.token_embedding.weight"]
        self.table = self.add_weight(table.shape, "zeros", trainable=False)
        self.table.assign(table)
        self.positions = tensors["text_model.embeddings.position_embedding.weight"]
        self.blocks = []
        names = (f"text_model.encoder.layers.{n}" for n in count())
        for name in takewhile(lambda name: f"{name}.layer_norm1.weight" in tensors.names, names):
            query, key, value = (tensors.affine(f"{name}.self_attn.{p}_proj") for p in "qkv")
            query = tuple(part * (table.shape[1] // _HEADS) ** -0.5 for part in query)
            first, second = (tensors.affine(f"{name}.layer_norm{n}") for n in (1, 2))
            parts = {
                "query": _after_norm(first, *query),
                "key": _after_norm(first, *key),
                "value": _after_norm(first, *value),
                "out": tensors.affine(f"{name}.self_attn.out_proj"),
                "up": _after_norm(second, *tensors.affine(f"{name}.mlp.fc1")),
                "down": tensors.affine(f"{name}.mlp.fc2"),
            }
            self.blocks.append(
                {part: _Affine(*pair, product_dtype) for part, pair in parts.items()}
            )
        last = tensors.affine("text_model.final_layer_norm"), *tensors.affine("text_model.head")
        self.head = _Affine(*_after_norm(*last), "float32")
        self.built = True

    def vectors(self, tokens: tf.Tensor) -> tf.Tensor:
        """Padded ids [texts, length] to the vectors [texts, width] of their last position."""
        length, width = self.positions.shape
        x = tf.gather(tf.convert_to_tensor(self.table), tokens) + self.positions
        x = tf.reshape(x, [-1, width])
        for block in self.blocks:
            y, queries = _standardized(x), length
            keys, values = (_by_head(block[part].of(y), length) for part in ("key", "value"))
            if block is self.blocks[-1]:
                x, y, queries = x[length - 1 :: length], y[length - 1 :: length], 1
            scores = _product(_by_head(block["query"].of(y), queries), keys, True)
            y = _product(tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32)), keys.dtype), values)
            y = block["out"].of(tf.reshape(tf.transpose(y, [0, 2, 1, 3]), [-1, width]))
            x += tf.cast(y, tf.float32)
            x += tf.cast(block["down"].of(block["up"].of(_standardized(x), gelu=True)), tf.float32)
        return self.head.of(_standardized(x))


class _Affine(FrozenDense):
    def __init__(self, weight: np.ndarray, bias: np.ndarray, product_dtype: str) -> None:
        super().__init__(weight, product_dtype)
        self._bias = bias

    def of(self, x: tf.Tensor, gelu: bool = False) -> tf.Tensor:
        return self.affine(x, self._bias, gelu)


def _after_norm(
    norm: tuple[np.ndarray, np.ndarray], weight: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight and bias, with the gain and shift of the layer norm before them taken in."""
    return weight * norm[0], bias + weight @ norm[1]


def _standardized(x: tf.Tensor) -> tf.Tensor:
    x -= tf.reduce_mean(x, axis=1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=1, keepdims=True) + _EPSILON)


def _by_head(x: tf.Tensor, length: int) -> tf.Tensor:
    return tf.transpose(tf.reshape(x, [-1, length, _HEADS, x.shape[1] // _HEADS]), [0, 2, 1, 3])


def _product(a: tf.Tensor, b: tf.Tensor, transpose: bool = False) -> tf.Tensor:
    if a.dtype == onednn.BFLOAT16:  # as only oneDNN leaves it
        return onednn.product(a, b, False, transpose)
    return tf.matmul(a, b, transpose_b=transpose)


def _canonical(texts: tf.Tensor) -> tf.Tensor:
    """As SigLIP's texts were in its training: in lower case, without punctuation."""
    texts = tf.strings.regex_replace(lower_case(texts), _PUNCTUATION, "")
    return tf.strings.strip(tf.strings.regex_replace(texts, r"\s+", " "))
