"""The visual-semantic embedding (Kiros et al. 2014): images and captions in one space."""

from collections.abc import Sequence

import tensorflow as tf

from kerascap.layers.basic import WordEmbedding, dense, dropout_layer
from kerascap.layers.lstm import CaptionLSTM
from kerascap.layers.network import ImageTextNetwork


class JointEmbedding(ImageTextNetwork):
    """A linear map of the image, and the mean over a caption of its words and LSTM states."""

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        units: int = 256,
        dropout: float = 0.3,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization, "joint")
        self.dropout = dropout_layer(dropout)
        self.image_layer = dense(feature_shape[-1], units, "image")
        self.embedding = WordEmbedding(vocabulary_size, units)
        self.text_lstm = CaptionLSTM(units, units, name="text")

    def call(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Unit vectors of the images [images, units] and captions [images, captions, units]."""
        image = self.image_layer(self.dropout(self.pooled(features), training=training))
        layout = self.lay_out(tokens, self.caption_mask(tokens))
        words = self.dropout(self.embedding(layout.words), training=training)
        text = tf.gather(words + layout.lstm(self.text_lstm, words), layout.index)
        text = tf.reduce_sum(text * tf.cast(layout.mask, tf.float32)[..., None], axis=2)
        return tf.math.l2_normalize(image, axis=-1), tf.math.l2_normalize(text, axis=-1)
