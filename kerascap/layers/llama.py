"""A frozen Llama-style language model, over positions in any layout.

keras-hub's gives every sequence its own copy of the prefix, which here is an image's 80 tokens
before a caption of a dozen.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap.layers.basic import product

# (block, queries [positions, heads, size], keys and values [positions, key heads, size]) to
# [positions, heads * size]
Attention = Callable[[int, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
Adapters = Sequence[Mapping[str, keras.layers.Layer]]  # for each block, by the matrix's name

# Matrices that read the same input are one.
_MATRICES = {
    "attention_in": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attention_out": ("self_attn.o_proj",),
    "mlp_in": ("mlp.gate_proj", "mlp.up_proj"),
    "mlp_out": ("mlp.down_proj",),
}
_NORMS = {"attention_norm": "input_layernorm", "mlp_norm": "post_attention_layernorm"}


class Llama(keras.layers.Layer):
    """Made from a transformers `config`, and `tensors` whose names begin with `scope`.

    Its matrices are kept, and multiplied, in `product_dtype`: a cast at each step would cost more
    than the product.
    """

    def __init__(
        self, config: Mapping[str, Any], tensors: Any, scope: str, product_dtype: str = "float32"
    ) -> None:
        super().__init__(name="llama", dtype="float32")
        self.product_dtype = product_dtype
        rotary = {**config, **(config.get("rope_parameters") or {})}
        if rotary.get("rope_scaling") or rotary.get("rope_type", "default") != "default":
            raise ValueError("it scales its rotary positions")
        self.width = config["hidden_size"]
        # A config may leave out what equals the default of transformers.
        self.heads = config.get("num_attention_heads", 32)
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or self.width // self.heads
        self.epsilon = config.get("rms_norm_eps", 1e-6)
        steps = np.arange(0, self.head_size, 2) / self.head_size
        self._frequencies = (rotary.get("rope_theta", 1e4) ** -steps).astype(np.float32)

        def block(n: int) -> dict[str, keras.Variable]:
            def read(name: str) -> np.ndarray:
                return tensors[f"{scope}.layers.{n}.{name}.weight"]

            weights = {k: self._frozen(f"{k}_{n}", read(theirs)) for k, theirs in _NORMS.items()}
            for name, parts in _MATRICES.items():
                matrix = np.concatenate(list(map(read, parts))).T
                weights[name] = self._frozen(f"{name}_{n}", matrix, product_dtype)
            return weights

        self.blocks = [block(n) for n in range(config.get("num_hidden_layers", 32))]
        self.embeddings = self._frozen("embeddings", tensors[f"{scope}.embed_tokens.weight"])
        self.final_norm = self._frozen("final_norm", tensors[f"{scope}.norm.weight"])
        head = tensors["lm_head.weight"] if "lm_head.weight" in tensors.names else self.embeddings
        self.head = self._frozen("head", np.asarray(head).T, product_dtype)
        self.built = True

    @property
    def matrix_shapes(self) -> dict[str, tuple[int, int]]:
        """Of those in a block, which adapters may change."""
        return {name: tuple(self.blocks[0][name].shape) for name in _MATRICES}

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.embeddings), tokens)

    def transform(
        self, x: tf.Tensor, times: tf.Tensor, attention: Attention, adapters: Adapters
    ) -> tf.Tensor:
        """From embeddings [positions, width] at `times` [positions] to the head's input."""
        rotated = self._rotation(times)
        sizes = [self.heads + self.key_heads, self.key_heads]

        def project(n: int, name: str, x: tf.Tensor) -> tf.Tensor:
            y = product(x, self.blocks[n][name], self.product_dtype)
            return y + adapters[n][name](x) if adapters else y

        for n, block in enumerate(self.blocks):
            y = project(n, "attention_in", self._normed(x, block["attention_norm"]))
            y, values = tf.split(tf.reshape(y, [-1, sum(sizes), self.head_size]), sizes, axis=1)
            queries, keys = tf.split(rotated(y), [self.heads, self.key_heads], axis=1)
            x += project(n, "attention_out", attention(n, queries, keys, values))
            gates, y = tf.split(project(n, "mlp_in", self._normed(x, block["mlp_norm"])), 2, axis=1)
            x += project(n, "mlp_out", gates * tf.sigmoid(gates) * y)
        return self._normed(x, self.final_norm)

    def _rotation(self, times: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """Rotary positions (Su et al. 2021), for vectors [positions, heads, size]."""
        angles = tf.cast(times, tf.float32)[:, None, None] * self._frequencies
        cos, sin = tf.cos(angles), tf.sin(angles)
        cos, sin = tf.concat([cos, cos], axis=2), tf.concat([-sin, sin], axis=2)
        return lambda x: x * cos + tf.concat(tf.split(x, 2, axis=2)[::-1], axis=2) * sin

    def _normed(self, x: tf.Tensor, gain: keras.Variable) -> tf.Tensor:
        mean = tf.reduce_mean(x * x, axis=-1, keepdims=True)
        return x * tf.math.rsqrt(mean + self.epsilon) * gain

    def _frozen(self, name: str, value: np.ndarray, dtype: str = "float32") -> keras.Variable:
        weight = self.add_weight(value.shape, "zeros", dtype, trainable=False, name=name)
        weight.assign(tf.cast(np.ascontiguousarray(value), dtype))
        return weight
