"""Small networks and batches for tests."""

import itertools

import keras
import numpy as np
import tensorflow as tf

from kerascap.decoders import DECODERS
from kerascap.features.batches import Batch
from tests import small_siglip
from tests.special_ids import END

WIDTH = 5
SIZES = {
    "merge": {"units": 8},
    "policy": {"text_units": 6, "image_units": 7, "units": 8},
    "attention": {"units": 6, "image_units": 7, "heads": 2},
    "attention-tags": {"units": 6, "image_units": 7, "heads": 2, "tags": 3, "copy_units": 4},
    "transformer": {"units": 6, "image_units": 7, "hidden_units": 8, "heads": 2, "window": 3},
}
# The others need a base model, and have tests of their own.
FROM_SCRATCH = [name for name, kind in DECODERS.items() if not kind.base_model]


def small_decoder(name="policy", vocabulary_size=9, spread=0.5, seed=0, **options):
    """A decoder whose weights are far enough from zero for every one of them to matter."""
    keras.utils.set_random_seed(seed)
    return scrambled(
        DECODERS[name](vocabulary_size, [WIDTH], **SIZES[name] | options), spread, seed
    )


def scrambled(network, spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    for weight in network.trainable_weights:
        weight.assign(rng.normal(0, spread, weight.shape))
    return network


def padded(images, time=None):
    """Lists of captions, one list an image, as int32 [images, captions, time]."""
    time = time or max(len(caption) for captions in images for caption in captions)
    tokens = np.zeros((len(images), max(map(len, images)), time), np.int32)
    for i, captions in enumerate(images):
        for c, caption in enumerate(captions):
            tokens[i, c, : len(caption)] = caption
    return tf.constant(tokens)


def batch_of(references, seed=0):
    features = np.random.default_rng(seed).normal(size=(len(references), WIDTH))
    return Batch(tf.constant(features, tf.float32), padded(references))


def mixed_batch():
    """Shared prefixes, unequal lengths and counts, and a word outside the vocabulary (12)."""
    return batch_of(
        [
            [[4, 5, 6, END], [4, 5, 7, 8, 4, END], [4, 5, 6, END]],
            [[4, 5, END]],
            [[8, 12, 4, 4, END], [END]],
        ]
    )


def every_caption(words, max_length):
    """All that a sampler can draw: ended captions, and those cut at `max_length`."""
    ended = [[*p, END] for n in range(max_length) for p in itertools.product(words, repeat=n)]
    return ended + [list(p) for p in itertools.product(words, repeat=max_length)]


def with_siglip(batch):
    """With what the siglip reward needs of each image, for the fixture `small_siglip`."""
    vectors = np.eye(len(batch.references), small_siglip.WIDTH, dtype="float32")
    return batch._replace(inputs={"siglip": tf.constant(vectors)})
