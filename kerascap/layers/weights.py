"""A network's weights in a safetensors file, and in a network with a larger vocabulary."""

from pathlib import Path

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

    A new word is read as the unknown word was, and written as an average word is. To learn them,
    take `training.new_words.with_new_words`.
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


def started_words(decoder: Decoder) -> int:
    """How many tokens come before those that `with_vocabulary_size` only made room for."""
    if not hasattr(decoder, "embedding"):  # a pretrained vocabulary never grows
        return decoder.vocabulary_size
    vectors, unknown = decoder.embedding.embeddings.numpy(), decoder.special.unknown
    own = np.flatnonzero((vectors != vectors[unknown]).any(axis=1))
    return int(max(own.max(initial=0), unknown)) + 1
