"""The policy network (Yang and Cheng): the merge model with a further LSTM stage."""

from collections.abc import Sequence

import tensorflow as tf

from kerascap.layers.basic import WordEmbedding, dense, dropout_layer
from kerascap.layers.decoder import Decoder
from kerascap.layers.layout import Layout
from kerascap.layers.lstm import CaptionLSTM
from kerascap.layers.network import Tensors


class PolicyDecoder(Decoder):
    """A text LSTM reads the words. A joint LSTM, started from x_0 = W CNN(I), is fed its state
    and the image at every step.

    The text state is the text LSTM's output plus the word's own vector: with that short cut
    two stages learn as quickly as one.
    """

    replayable = True

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        text_units: int = 256,
        image_units: int = 640,
        units: int = 384,
        input_dropout: float = 0.3,
        dropout: float = 0.4,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, "policy")
        self.input_dropout = dropout_layer(input_dropout)
        self.image_layer = dense(feature_shape[-1], image_units, "image", "relu")
        self.start_layer = dense(feature_shape[-1], text_units, "start")
        self.embedding = WordEmbedding(vocabulary_size, text_units, spread=0.3)
        self.text_lstm = CaptionLSTM(text_units, text_units, name="text")
        self.joint_lstm = CaptionLSTM(units, text_units, image_units, name="joint")
        self.dropout = dropout_layer(dropout)
        self.merge_layer = dense(units, text_units, "merge")
        self.output_layer = dense(text_units, vocabulary_size, "output")

    def encode(self, features: tf.Tensor, training: bool = False) -> Tensors:
        pooled = self.input_dropout(self.pooled(features), training=training)
        vector = self.image_layer(pooled)
        gates = self.joint_lstm.image_gates(vector)
        h, c = self.joint_lstm.first_step(
            self.joint_lstm.word_gates(self.start_layer(pooled)) + gates
        )
        return {"vector": vector, "gates": gates, "h": h, "c": c}

    def initial_memory(self, context: Tensors) -> Tensors:
        h, c = self.text_lstm.blank(tf.shape(context["h"])[0])
        return {"text_h": h, "text_c": c, "h": context["h"], "c": context["c"]}

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        text = self.embedding(layout.words) + layout.word_lstm(self.text_lstm, self.embedding)
        text = self.input_dropout(text, training=training)
        memory = context["h"], context["c"]
        joint = layout.lstm(self.joint_lstm, text, (context["vector"], context["gates"]), memory)
        return self.merge_layer(self.dropout(joint, training=training)) + text

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        words = self.embedding(tokens)
        gates = self.text_lstm.word_gates(words)
        text_h, text_c = self.text_lstm.step(gates, state["text_h"], state["text_c"])
        text = words + text_h
        gates = self.joint_lstm.word_gates(text) + tf.gather(context["gates"], state["image"])
        h, c = self.joint_lstm.step(gates, state["h"], state["c"])
        return self.merge_layer(h) + text, {"text_h": text_h, "text_c": text_c, "h": h, "c": c}
