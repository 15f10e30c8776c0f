"""Samples' log-probabilities, with a gradient, from the activations of the roll-out that drew them.

A roll-out's rows at step t are level t of its samples' prefix tree, in the same order. So the LSTMs
and the output layer, which are most of a teacher-forced pass, need not run again.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerascap.layers.activations import PROBABILITIES, Activations, joined, step_array
from kerascap.layers.decoder import Decoder
from kerascap.layers.lstm import CaptionLSTM, Cell, FedImage, Memory
from kerascap.layers.precision import factor_dtype, matmul
from kerascap.layers.prefix_tree import PrefixTree, tree_lstm_gradient
from kerascap.layers.softmax import chosen_log, output_layer_gradient
from kerascap.layers.tokens import with_start


def blank_activations(decoder: Decoder) -> Activations:
    """For a roll-out to fill. It is empty if `decoder` cannot be replayed."""
    if not (vars(type(decoder)).get("replayable") and decoder.layout is PrefixTree):
        return {}
    if decoder.output_layer.bias is None or any(
        layer.compute_dtype != "float32" for layer in decoder.layers
    ):
        return {}
    lstms = [layer for layer in decoder.layers if isinstance(layer, CaptionLSTM)]
    cells = {layer.name: Cell.blank(layer.units) for layer in lstms}
    return cells | {PROBABILITIES: step_array(decoder.vocabulary_size, factor_dtype())}


def replayed_log_probs(
    decoder: Decoder,
    features: tf.Tensor,
    samples: tf.Tensor,
    activations: Activations,
    temperature: float = 1.0,
) -> tf.Tensor:
    """`decoder.log_probs`, if its weights and `temperature` are still those of the roll-out."""
    mask = decoder.caption_mask(samples)
    layout = _Replay(with_start(samples, decoder.special)[:, :, :-1], mask, activations)
    hidden = decoder.read(decoder.context_of(features), layout, False)
    probs = joined(activations[PROBABILITIES], decoder.vocabulary_size)
    places = tf.reshape(tf.stack([layout.index, samples], axis=-1), [-1, 2])

    @tf.custom_gradient
    def chosen(
        hidden: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[..., Any]]:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return output_layer_gradient(hidden, kernel, probs, places, upstream / temperature)

        return chosen_log(probs, places), gradient

    weights = map(tf.convert_to_tensor, (decoder.output_layer.kernel, decoder.output_layer.bias))
    return tf.where(mask, tf.reshape(chosen(hidden, *weights), tf.shape(samples)), 0.0)


class _Replay(PrefixTree):
    def __init__(self, inputs: tf.Tensor, mask: tf.Tensor, activations: Activations) -> None:
        super().__init__(inputs, mask)
        self._activations = activations

    def lstm(
        self,
        layer: CaptionLSTM,
        inputs: tf.Tensor,
        image: FedImage | None = None,
        memory: Memory | None = None,
        rows: tf.Tensor | None = None,
    ) -> tf.Tensor:
        cells, images = self._activations[layer.name], tf.shape(self.mask)[0]

        @tf.custom_gradient
        def outputs(
            inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, recurrent: tf.Tensor, *_: Any
        ) -> tuple[tf.Tensor, Callable[..., Any]]:
            def gradient(d_outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
                d_gates, *others = tree_lstm_gradient(
                    d_outputs, cells, recurrent, images, self.parents, self.starts
                )
                if image is not None:
                    others.append(tf.math.unsorted_segment_sum(d_gates, self.images, images))
                if rows is not None:
                    d_gates = tf.math.unsorted_segment_sum(d_gates, rows, tf.shape(inputs)[0])
                return *_dense_gradient(inputs, kernel, d_gates), *others

            return joined(cells.h, layer.units), gradient

        weights = layer.word_kernel, layer.bias, layer.recurrent_kernel
        return outputs(inputs, *weights, *(memory or layer.blank(images)), *(image or ())[1:])


def _dense_gradient(inputs: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> tuple[Any, ...]:
    """Of `inputs @ kernel + bias`, for each of the three."""
    return (
        matmul(upstream, kernel, transpose_b=True),
        matmul(inputs, upstream, transpose_a=True),
        tf.raw_ops.BiasAddGrad(out_backprop=upstream),
    )
