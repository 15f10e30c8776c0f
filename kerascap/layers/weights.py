"""A network's weights in a safetensors file, and in a network with a larger vocabulary."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from kerascap.layers.decoder import Decoder
from kerascap.layers.network import ImageTextNetwork
from kerascap.text import UNKNOWN


def save_weights(network: ImageTextNetwork, path: Path) -> None:
    arrays = {name: weight.numpy() for name, weight in network.named_weights().items()}
    path.write_bytes(safetensors.numpy.save(arrays))


def load_weights(network: ImageTextNetwork, path: Path) -> None:
    arrays = safetensors.numpy.load_file(path)
    for name, weight in network.named_weights().items():
        weight.assign(arrays[name])


def with_vocabulary_size(decoder: Decoder, size: int) -> Decoder:
    """A copy with room for new words after the old ones.

    A new word is read as the unknown word was, and written as an average word is.
    """
    grown = decoder.from_config(decoder.get_config() | {"vocabulary_size": size})
    added = size - decoder.vocabulary_size
    for old, new in zip(decoder.weights, grown.weights, strict=True):
        values = old.numpy()
        if old is decoder.embedding.embeddings:
            values = np.concatenate([values, np.repeat(values[None, UNKNOWN], added, axis=0)])
        elif old is decoder.output_layer.kernel or old is decoder.output_layer.bias:
            typical = values[..., UNKNOWN + 1 :].mean(axis=-1, keepdims=True)
            values = np.concatenate([values, np.repeat(typical, added, axis=-1)], axis=-1)
        new.assign(values)
    return grown
