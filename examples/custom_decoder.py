"""A decoder of your own: a GRU that starts from the image (Vinyals et al. 2015).

cd examples
kerascap train demo --decoder custom_decoder:GRUDecoder --out runs/gru
python -c "import kerascap.training as t; t.check_decoder('custom_decoder:GRUDecoder')"
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.layers import Tensors


class GRUDecoder(Decoder):
    defaults = {"epochs": 8, "learning_rate": 5e-3}

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str = "standard",
        units: int = 128,
    ) -> None:
        super().__init__(vocabulary_size, feature_shape, normalization)
        self.image_layer = keras.layers.Dense(units, "tanh")
        self.embedding = keras.layers.Embedding(vocabulary_size, units)
        self.cell = keras.layers.GRUCell(units)
        self.output_layer = keras.layers.Dense(vocabulary_size)

    def encode(self, features: tf.Tensor, training: bool = False) -> Tensors:
        return {"vector": self.image_layer(self.pooled(features))}

    def initial_memory(self, context: Tensors) -> Tensors:
        return {"h": context["vector"]}

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        image = tf.gather(context["vector"], state["image"])
        h, _ = self.cell(self.embedding(tokens) + image, [state["h"]])
        return h, {"h": h}
