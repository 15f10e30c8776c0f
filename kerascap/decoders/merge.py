"""The merge model (Tanti, Gatt and Camilleri 2017), in the form of the Keras baseline."""

from collections.abc import Sequence

import tensorflow as tf

from kerascap.layers.basic import WordEmbedding, dense, dropout_layer
from kerascap.layers.decoder import Decoder
from kerascap.layers.layout import Layout
from kerascap.layers.lstm import CaptionLSTM
from kerascap.layers.network import Tensors


class MergeDecoder(Decoder):
    """An LSTM reads the words and never sees the image; the two are added before the softmax."""

    defaults = {"epochs": 8}

    replayable = True

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        units: int = 256,
        dropout: float = 0.5,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, "merge")
        self.image_dropout = dropout_layer(dropout)
        self.image_layer = dense(feature_shape[-1], units, "image", "relu")
        self.embedding = WordEmbedding(vocabulary_size, units)
        self.word_dropout = dropout_layer(dropout)
        self.text_lstm = CaptionLSTM(units, units, name="text")
        self.merge_layer = dense(units, units, "merge", "relu")
        self.output_layer = dense(units, vocabulary_size, "output")

    def encode(self, features: tf.Tensor, training: bool = False) -> Tensors:
        pooled = self.image_dropout(self.pooled(features), training=training)
        return {"vector": self.image_layer(pooled)}

    def initial_memory(self, context: Tensors) -> Tensors:
        h, c = self.text_lstm.blank(tf.shape(context["vector"])[0])
        return {"h": h, "c": c}

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        words = self.word_dropout(self.embedding(layout.words), training=training)
        text = layout.lstm(self.text_lstm, words)
        return self.merge_layer(text + tf.gather(context["vector"], layout.images))

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        gates = self.text_lstm.word_gates(self.embedding(tokens))
        h, c = self.text_lstm.step(gates, state["h"], state["c"])
        return self.merge_layer(h + tf.gather(context["vector"], state["image"])), {"h": h, "c": c}
