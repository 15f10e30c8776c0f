"""Where the words that a trained decoder lacks start from."""

import keras
import numpy as np
import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch, TrainingSet
from kerascap.layers.weights import started_words, with_vocabulary_size
from kerascap.search import sample_captions

_IMAGES_AT_ONCE, _MOST_BATCHES = 50, 20
_SAMPLES, _LENGTH, _TEMPERATURE = 6, 20, 0.8
_ITERATIONS, _SMOOTHING = 8, 5.0
_NOISE = 0.3  # of the embeddings' spread. With equal vectors, it cannot tell which word it wrote


def with_new_words(start: Decoder, data: TrainingSet) -> Decoder:
    """A copy of `start` that is ready to learn the vocabulary of `data`.

    A new word is read and written as the old words are that `start` says of the same images: "Hund"
    as "dog". So what it knows of images serves any language. Each word is then about as likely as
    it is frequent in the captions.
    """
    size, known = len(data.vocabulary), started_words(start)
    decoder = with_vocabulary_size(start, size)
    if size == known:
        return decoder
    said, written = _word_counts(start, data, known)
    shares = alignment(said, written[:, known:]) ** 2
    folded = {data.vocabulary.tokens[n].casefold(): n for n in reversed(range(known))}
    for row, token in zip(shares, data.vocabulary.tokens[known:], strict=True):
        if token.casefold() in folded:
            row[:] = np.arange(known) == folded[token.casefold()]
    shares /= shares.sum(axis=1, keepdims=True)

    vectors, layer = decoder.word_vectors(), decoder.output_layer
    noise = keras.random.normal(vectors[known:].shape, stddev=_NOISE * vectors[:known].std())
    vectors[known:] = shares @ vectors[:known] + noise
    decoder.embedding.embeddings.assign(vectors)
    kernel = layer.kernel.numpy()[:, :known]
    layer.kernel.assign(np.concatenate([kernel, kernel @ shares.T], axis=1))
    if layer.bias is not None:
        before, wanted = _log_shares(said.sum(axis=0)), _log_shares(data.word_counts(size))
        bias = layer.bias.numpy()[:known]
        new = shares @ (bias - before) + wanted[known:]
        layer.bias.assign(np.concatenate([bias + np.minimum(wanted[:known] - before, 0), new]))
    return decoder


def alignment(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """p(old word | new word) [new, old], from each image's counts [images, words] of both.

    This is IBM Model 1 (Brown et al. 1993). A word in no image gets the old words' shares.
    """
    used = np.flatnonzero(old.any(axis=0))
    counts, translations = old[:, used], np.ones((len(used), new.shape[1]), np.float32)
    for _ in range(_ITERATIONS):
        pairs = translations * (counts.T @ (new / (counts @ translations + 1e-12)))
        translations = pairs / (pairs.sum(axis=1, keepdims=True) + _SMOOTHING)
    found = np.zeros((new.shape[1], old.shape[1]), np.float32)
    found[:, used] = pairs.T + 1e-9 * counts.sum(axis=0)
    return found / found.sum(axis=1, keepdims=True)


def _word_counts(start: Decoder, data: TrainingSet, known: int) -> tuple[np.ndarray, np.ndarray]:
    """For some of the images, of the tokens in `start`'s samples, and in the references."""
    batches = data.batches(_IMAGES_AT_ONCE).take(_MOST_BATCHES)

    @tf.function(input_signature=[batches.element_spec], autograph=False)
    def sampled(batch: Batch) -> tf.Tensor:
        shape = [tf.size(batch.images), _SAMPLES, _LENGTH]
        noise = tf.random.stateless_uniform(shape, [0, batch.images[0]])
        return sample_captions(*start.start(batch.features_for(start)), noise, _TEMPERATURE)

    def counted(images: tf.Tensor, size: int) -> np.ndarray:
        counts = [np.bincount(tokens.ravel(), minlength=size)[:size] for tokens in images.numpy()]
        return np.array(counts, np.float32) * (np.arange(size) != start.special.pad)

    pairs = [
        (counted(sampled(batch), known), counted(batch.references, len(data.vocabulary)))
        for batch in batches
    ]
    said, written = map(np.concatenate, zip(*pairs, strict=True))
    return said, written


def _log_shares(counts: np.ndarray) -> np.ndarray:
    return np.log((counts + 1) / counts.sum())
