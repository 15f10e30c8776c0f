"""The one interface of all decoders: a teacher-forced pass, and a step over explicit state."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from kerascap.formats.search import IMPOSSIBLE
from kerascap.layers.layout import Layout
from kerascap.layers.network import ImageTextNetwork, Tensors
from kerascap.layers.softmax import word_log_probs
from kerascap.layers.tokens import caption_mask, with_start
from kerascap.text import PAD, START, UNKNOWN


class Decoder(ImageTextNetwork):
    """A subclass has `embedding` and `output_layer`, and writes the four methods that raise here.

    The padding, start and unknown tokens have no probability under any decoder, so training,
    sampling and search all see the same distribution, and none of them emits one.
    """

    embedding: keras.layers.Embedding
    output_layer: keras.layers.Dense

    def encode(self, features: tf.Tensor, training: bool = False) -> Tensors:
        """The context: all that depends on the image alone, one row an image."""
        raise NotImplementedError

    def initial_memory(self, context: Tensors) -> Tensors:
        """The recurrent state before the start token, one row an image."""
        raise NotImplementedError

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        """The output layer's input at every position of the layout, [positions, width]."""
        raise NotImplementedError

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """`read` for one more token a row: the output layer's input, and the new memory."""
        raise NotImplementedError

    def initial_state(self, context: Tensors) -> Tensors:
        """The memory, and under `image` each row's row in the context. Searches reorder rows."""
        memory = self.initial_memory(context)
        return memory | {"image": tf.range(tf.shape(next(iter(memory.values())))[0])}

    def step(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """Read `tokens` [rows]; give the next logits [rows, vocabulary] and the new state."""
        hidden, memory = self.advance(context, state, tokens)
        return self._logits(hidden), state | memory

    def start(
        self, features: tf.Tensor
    ) -> tuple[Callable[..., tuple[tf.Tensor, Tensors]], Tensors]:
        """The step function and first state that every search takes."""
        context = self.encode(features)
        return partial(self.step, context), self.initial_state(context)

    def teacher_force(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, Layout]:
        """Logits [positions, vocabulary] for `tokens` [images, captions, time], and the layout."""
        layout = self.lay_out(with_start(tokens)[:, :, :-1], caption_mask(tokens))
        return self._logits(self.read(self.encode(features, training), layout, training)), layout

    def call(self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Logits [images, captions, time, vocabulary]; those past a caption's end mean nothing."""
        logits, layout = self.teacher_force(features, tokens, training)
        return tf.gather(logits, layout.index)

    def scored(self, tokens: tf.Tensor) -> tf.Tensor:
        """True where `log_probs` scores a token: within its caption, and in the vocabulary."""
        return caption_mask(tokens) & (tokens != UNKNOWN) & (tokens < self.vocabulary_size)

    def log_probs(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """log p(token | image, earlier tokens), [images, captions, time]; 0 where not `scored`."""
        logits, layout = self.teacher_force(features, tokens, training)
        scored = self.scored(tokens)
        log_probs = word_log_probs(logits, layout.index, tf.where(scored, tokens, PAD))
        return tf.where(scored, log_probs, 0.0)

    def log_probs_and_means(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`log_probs`, and in each one's place the mean log p of all the vocabulary's words."""
        logits, layout = self.teacher_force(features, tokens, training)
        scored, every = self.scored(tokens), tf.nn.log_softmax(logits)
        own = tf.gather_nd(every, tf.stack([layout.index, tf.where(scored, tokens, PAD)], axis=-1))
        means = tf.gather(tf.reduce_mean(every[:, UNKNOWN + 1 :], axis=1), layout.index)
        return tf.where(scored, own, 0.0), tf.where(scored, means, 0.0)

    def _logits(self, hidden: tf.Tensor) -> tf.Tensor:
        banned = np.zeros(self.vocabulary_size, np.float32)
        banned[[PAD, START, UNKNOWN]] = IMPOSSIBLE
        kernel, bias = self.output_layer.kernel, self.output_layer.bias
        return tf.nn.bias_add(tf.matmul(hidden, kernel), tf.convert_to_tensor(bias) + banned)
