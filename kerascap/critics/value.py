"""The value network (Ren et al. 2017): the reward to expect from an image and the words so far."""

from collections.abc import Sequence

import tensorflow as tf

from kerascap.layers.basic import WordEmbedding, dense, dropout_layer
from kerascap.layers.lstm import CaptionLSTM
from kerascap.layers.network import ImageTextNetwork, StepFunction, Tensors
from kerascap.layers.tokens import with_start


class ValueNetwork(ImageTextNetwork):
    """The image and its own LSTM over the words, then an MLP to a scalar.

    v(s) estimates the whole caption's reward, in a finished state too, so that ended and open
    beams compare fairly. The MLP also gets the product of image and text: a reward is mostly a
    matter of whether the two match.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        units: int = 128,
        dropout: float = 0.3,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, "value")
        self.dropout = dropout_layer(dropout)
        self.image_layer = dense(feature_shape[-1], units, "image", "tanh")
        self.embedding = WordEmbedding(vocabulary_size, units, spread=0.3)
        self.text_lstm = CaptionLSTM(units, units, name="text")
        self.hidden_layer = dense(3 * units, units, "hidden", "relu")
        self.output_layer = dense(units, 1, "output")

    def call(self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        """v after 0, 1, ... tokens, [images, captions, 1 + time]; 0 past the finished state."""
        inputs = with_start(tokens, self.special)
        layout = self.lay_out(inputs, self.caption_mask(inputs))
        text = layout.lstm(self.text_lstm, self.embedding(layout.words))
        values = self._value(tf.gather(self._image(features, training), layout.images), text)
        return tf.where(layout.mask, tf.gather(values, layout.index), 0.0)

    def start(self, features: tf.Tensor) -> tuple[StepFunction, Tensors]:
        """A step that reads tokens [rows] and gives v after them [rows], and its first state."""
        image = self._image(features, training=False)

        def step(state: Tensors, tokens: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
            gates = self.text_lstm.word_gates(self.embedding(tokens))
            h, c = self.text_lstm.step(gates, state["h"], state["c"])
            return self._value(state["vector"], h), state | {"h": h, "c": c}

        h, c = self.text_lstm.blank(tf.shape(image)[0])
        return StepFunction(step, self.special), {"vector": image, "h": h, "c": c}

    def _image(self, features: tf.Tensor, training: bool) -> tf.Tensor:
        return self.image_layer(self.dropout(self.pooled(features), training=training))

    def _value(self, image: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
        hidden = self.hidden_layer(tf.concat([image, text, image * text], axis=1))
        return self.output_layer(hidden)[:, 0]
