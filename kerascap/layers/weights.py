"""A network's weights in a safetensors file, and in a network with a larger vocabulary."""

from pathlib import Path

import keras
import numpy as np

from kerascap.formats.arrays import read_arrays, write_arrays
from kerascap.layers.decoder import Decoder
from kerascap.layers.network import ImageTextNetwork


def save_weights(network: ImageTextNetwork, path: Path) -> None:
    write_arrays(path, {name: np.asarray(w.numpy()) for name, w in network.named_weights().items()})


def load_weights(network: ImageTextNetwork, path: Path) -> None:
    arrays = read_arrays(path)
    for name, weight in network.named_weights().items():
        weight.assign(arrays[name])


def with_vocabulary_size(decoder: Decoder, size: int) -> Decoder:
    """A copy with room for new words after the old ones.

    A new word is read as the unknown word was, and written as an average word is. Before they are
    learnt, call `start_new_words`.
    """
    grown = decoder.from_config(decoder.get_config() | {"vocabulary_size": size})
    added, special = size - decoder.vocabulary_size, decoder.special
    if not added:
        grown.set_weights(decoder.get_weights())
        return grown
    for old, new in zip(decoder.weights, grown.weights, strict=True):
        values = old.numpy()
        if old is decoder.embedding.embeddings:
            values = np.concatenate(
                [values, np.repeat(values[None, special.unknown], added, axis=0)]
            )
        elif old is decoder.output_layer.kernel or old is decoder.output_layer.bias:
            words = [values[..., part] for part in special.word_ranges(decoder.vocabulary_size)]
            typical = np.concatenate(words, axis=-1).mean(axis=-1, keepdims=True)
            values = np.concatenate([values, np.repeat(typical, added, axis=-1)], axis=-1)
        new.assign(values)
    return grown


def start_new_words(decoder: Decoder, known: int, counts: np.ndarray) -> None:
    """Prepare the words past the first `known` for captions that have these `counts` of all words.

    With one vector for all of them, the decoder cannot tell which it has just written, and writes
    it again. And as average words they are rare, however common they are in the new captions.
    """
    vectors, layer = decoder.embedding.embeddings.numpy(), decoder.output_layer
    spread = vectors[:known].std()
    vectors[known:] = keras.random.normal(vectors[known:].shape, stddev=spread, dtype=vectors.dtype)
    decoder.embedding.embeddings.assign(vectors)
    old_bias = None if layer.bias is None else layer.bias.numpy()[:known]
    decoder.start_from_frequencies(counts)
    if is_another_language(counts, known):  # what it would say next is of no use
        layer.kernel.assign(keras.initializers.GlorotUniform()(layer.kernel.shape))
    elif old_bias is not None:
        layer.bias.assign(np.concatenate([old_bias, layer.bias.numpy()[known:]]))


def is_another_language(counts: np.ndarray, known: int) -> bool:
    """Whether over two thirds of the running words are past the first `known` of the vocabulary."""
    return bool(counts[known:].sum() > counts.sum() * 2 / 3)
