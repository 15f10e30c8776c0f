"""The one interface of all decoders: a teacher-forced pass, and a step over explicit state."""

from functools import partial
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from kerascap._support.parts import DECODERS
from kerascap._support.registry import import_path
from kerascap.errors import InputError
from kerascap.formats.search import IMPOSSIBLE
from kerascap.layers.basic import product
from kerascap.layers.inputs import Input, split_inputs, with_inputs
from kerascap.layers.layout import Layout
from kerascap.layers.network import ImageTextNetwork, StepFunction, Tensors
from kerascap.layers.softmax import word_log_probs, word_log_probs_and_means
from kerascap.layers.tokens import with_start


class Decoder(ImageTextNetwork):
    """A subclass has `embedding` and `output_layer`, and writes the three methods that raise here.

    Its constructor takes `vocabulary_size`, `feature_shape` and `normalization`, and then options
    that JSON can hold.

    The padding, start and unknown tokens have no probability under any decoder, so training,
    sampling and search all see the same distribution, and none of them emits one.

    Attributes:
        defaults: the settings that suit it, on a set of Flickr8k's size. A subclass's are added to
            its parents'.
        needs: its further inputs, which `encode` gets by name. Its other methods then take a dict
            in the place of `features`, with the encoder's under "image".
        base_model: the class of its base model, if that is more than an encoder.
        least_steps: a small set gets more epochs, to reach this many updates.
        rows_at_once: hypotheses that a search over many images holds in memory.
        replayable: RL may reuse its roll-outs' activations. `advance` must step each CaptionLSTM
            once, as `read` runs it. A subclass does not inherit this.
    """

    embedding: keras.layers.Embedding
    output_layer: keras.layers.Dense
    defaults: ClassVar[dict[str, Any]] = {
        "epochs": 6,
        "learning_rate": 2e-3,
        "grid": 0,
        "label_smoothing": 0.0,
    }
    needs: ClassVar[tuple[Input, ...]] = ()
    base_model: ClassVar[Any] = None
    least_steps: ClassVar[int] = 300
    rows_at_once: ClassVar[int] = 384
    replayable: ClassVar[bool] = False

    def encode(self, features: tf.Tensor, training: bool = False) -> Tensors:
        """The context: all that depends on the image alone, one row an image."""
        raise NotImplementedError(f"{type(self).__name__} needs an `encode` method")

    def for_steps(self, context: Tensors) -> Tensors:
        """The context, with anything more that spares each step of a search some work."""
        return context

    def initial_memory(self, context: Tensors) -> Tensors:
        """The recurrent state before the start token, one row an image. An empty axis may grow."""
        raise NotImplementedError(f"{type(self).__name__} needs an `initial_memory` method")

    def static_memory(self, context: Tensors, max_length: int) -> Tensors:
        """`initial_memory` in shapes that last for `max_length` steps, which TFLite needs."""
        return self.initial_memory(context)

    def advance(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """Read one more token a row: the output layer's input, and the new memory.

        `state` is the memory and, under `image`, each row's row in the context.
        """
        raise NotImplementedError(f"{type(self).__name__} needs an `advance` method")

    def read(self, context: Tensors, layout: Layout, training: bool) -> tf.Tensor:
        """The output layer's input at every position of the layout, [positions, width].

        This one calls `advance` word by word. Write your own for speed, or for dropout.
        """
        images, captions, time = tf.unstack(tf.shape(layout.index))
        words = tf.gather(layout.words, tf.reshape(layout.index, [images * captions, time]))
        rows = tf.repeat(tf.range(images), captions)
        state = {name: tf.gather(part, rows) for name, part in self.initial_state(context).items()}
        first = self._advanced(context, state, words[:, 0])
        hidden, _ = tf.scan(
            lambda last, tokens: self._advanced(context, last[1], tokens),
            tf.transpose(words),
            (tf.zeros_like(first[0]), state),
        )
        return layout.positions_of(tf.transpose(hidden, [1, 0, 2]))

    def tag_evidence(self, features: Any) -> Tensors:
        """For the confidence of one that reads tags: what `layers.tags.tag_evidence` gives."""
        return {}

    def other_images(self, features: Any, noise: tf.Tensor) -> Any:
        """`features`, changed into those of other images that it knows, for replay.

        `noise` [images] is uniform in [0, 1). Only a decoder that overrides this is replayed.
        """
        raise NotImplementedError(f"{type(self).__name__} has no `other_images` to replay")

    def image_weights(self) -> list[keras.Variable]:
        """The trainable weights that its context depends on, but for the word embedding."""
        words = getattr(getattr(self, "embedding", None), "embeddings", None)
        weights = [weight for weight in self.trainable_weights if weight is not words]
        with tf.GradientTape() as tape:
            parts = tf.nest.flatten(self.context_of(self.blank_features()))
        gradients = tape.gradient([part for part in parts if part.dtype.is_floating], weights)
        return [weight for weight, g in zip(weights, gradients, strict=True) if g is not None]

    def feature_spec(self, images: int | None = None) -> Any:
        """The shapes and types of what it reads."""
        inputs = {
            need.name: tf.TensorSpec([images, *need.shape], need.dtype) for need in self.needs
        }
        return with_inputs(tf.TensorSpec([images, *self.feature_shape]), inputs)

    def blank_features(self) -> Any:
        """What it reads, for one image and all zero."""
        return tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), self.feature_spec(1))

    def context_of(self, features: Any, training: bool = False) -> Tensors:
        """`encode`, with each further input handed to it by name."""
        image, inputs = split_inputs(features)
        return self.encode(image, training, **inputs)

    def after_init(self) -> None:
        """Plain Keras layers make their weights when they are first called."""
        if not all(layer.built for layer in self.layers):
            tokens = tf.fill([1, 1, 1], self.special.end)
            self.teacher_force(self.blank_features(), tokens)

    def start_from_frequencies(self, counts: np.ndarray) -> None:
        """Start a new decoder at the words' `counts`, which spares a few hundred updates."""
        if self.output_layer.bias is not None:
            self.output_layer.bias.assign(np.log((counts + 1) / (counts + 1).sum()))

    def word_vectors(self) -> np.ndarray:
        """Each token's embedding, [vocabulary, width]."""
        return self.embedding.embeddings.numpy()

    def initial_state(self, context: Tensors) -> Tensors:
        """The memory, and under `image` each row's row in the context. Searches reorder rows."""
        memory = self.initial_memory(context)
        return memory | {"image": tf.range(tf.shape(next(iter(memory.values())))[0])}

    def step(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """Read `tokens` [rows]; give the next logits [rows, vocabulary] and the new state."""
        hidden, state = self._advanced(context, state, tokens)
        return self._logits(hidden), state

    def start(self, features: tf.Tensor) -> tuple[StepFunction, Tensors]:
        """The step function and first state that every search takes."""
        context = self.context_of(features)
        step = partial(self.step, self.for_steps(context))
        return StepFunction(step, self.special), self.initial_state(context)

    def teacher_force(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, Layout]:
        """Logits [positions, vocabulary] for `tokens` [images, captions, time], and the layout."""
        inputs = with_start(tokens, self.special)[:, :, :-1]
        layout = self.lay_out(inputs, self.caption_mask(tokens))
        context = self.context_of(features, training)
        return self._logits(self.read(context, layout, training)), layout

    def call(self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Logits [images, captions, time, vocabulary]; those past a caption's end mean nothing."""
        logits, layout = self.teacher_force(features, tokens, training)
        return tf.gather(logits, layout.index)

    def scored(self, tokens: tf.Tensor) -> tf.Tensor:
        """True where `log_probs` scores a token: within its caption, and in the vocabulary."""
        known = (tokens != self.special.unknown) & (tokens < self.vocabulary_size)
        return self.caption_mask(tokens) & known

    def log_probs(
        self,
        features: tf.Tensor,
        tokens: tf.Tensor,
        training: bool = False,
        temperature: float = 1.0,
    ) -> tf.Tensor:
        """log p(token | image, earlier tokens), [images, captions, time]; 0 where not `scored`."""
        logits, layout = self.teacher_force(features, tokens, training)
        logits = logits if temperature == 1 else logits / temperature
        scored = self.scored(tokens)
        log_probs = word_log_probs(logits, layout.index, tf.where(scored, tokens, self.special.pad))
        return tf.where(scored, log_probs, 0.0)

    def log_probs_and_means(
        self, features: tf.Tensor, tokens: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`log_probs`, and in each one's place the mean log p of all the vocabulary's words."""
        logits, layout = self.teacher_force(features, tokens, training)
        scored, is_word = self.scored(tokens), np.zeros(self.vocabulary_size, np.float32)
        for part in self.special.word_ranges(self.vocabulary_size):
            is_word[part] = 1
        chosen = tf.where(scored, tokens, self.special.pad)
        own, means = word_log_probs_and_means(logits, layout.index, chosen, is_word / is_word.sum())
        return tf.where(scored, own, 0.0), tf.where(scored, means, 0.0)

    def _advanced(
        self, context: Tensors, state: Tensors, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """`advance`, with the whole state, in the types that a loop began with."""
        hidden, memory = self.advance(context, state, tokens)
        return hidden, state | {
            name: tf.cast(part, state.get(name, part).dtype) for name, part in memory.items()
        }

    def _logits(self, hidden: tf.Tensor) -> tf.Tensor:
        layer = self.output_layer
        if not layer.built:
            layer.build(hidden.shape)
        bias = np.zeros(self.vocabulary_size, np.float32)
        bias[self.special.banned] = IMPOSSIBLE
        if layer.bias is not None:
            bias = tf.convert_to_tensor(layer.bias) + bias
        return tf.nn.bias_add(product(hidden, layer.kernel, layer.compute_dtype), bias)


def find_decoder(part: str | type[Decoder]) -> type[Decoder]:
    """The class that a name or `module:Name` means. Nothing but a Decoder is accepted."""
    # A class made within a function cannot be imported, but Keras knows it if this process has it.
    local = keras.saving.get_registered_object(f"Custom>{str(part).partition(':')[2]}")
    kind = local if "<" in str(part) and import_path(local) == part else DECODERS.find(part)
    if not (isinstance(kind, type) and issubclass(kind, Decoder)):
        way_out = "Give its class; or, to train it further, save it and give that as `init`."
        raise InputError(
            f"The decoder {DECODERS.name_of(part)} is not a subclass of kerascap.decoders.Decoder."
            + f" {way_out}" * isinstance(kind, Decoder)
        )
    return kind
