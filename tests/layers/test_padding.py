"""One long caption, or one image with many, must not pad the rest of its batch."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from kerascap.decoders import DECODERS
from kerascap.layers.caption_groups import CaptionGroups
from kerascap.layers.layout import image_tiles
from kerascap.layers.prefix_tree import PrefixTree
from tests.small import SIZES, WIDTH, padded, scrambled
from tests.special_ids import END, PAD

RANDOM = np.random.default_rng(0)
UNEVEN = [
    [[*RANDOM.integers(4, 9, 60), END], [4, END]],
    [[*RANDOM.integers(4, 9, 4), END] for _ in range(30)],
    *[[[5, 6, END]]] * 6,
]


@given(st.lists(st.sampled_from([0, 0, 0, 0, 1, 3, 4]), max_size=60), st.sampled_from([1, 4]))
def test_tiles_hold_each_row_once_with_its_image_and_little_padding(images, multiple):
    tiles = image_tiles(tf.constant(images, tf.int32), 6, multiple)
    places, owners, size = (x.numpy() for x in tiles)
    assert len(set(places)) == len(images)
    assert owners[places // size].tolist() == images
    assert size % multiple == 0 and len(owners) * (size - multiple + 1) <= 3 * len(images)


def test_groups_hold_little_more_than_the_words():
    tokens = padded(UNEVEN)
    groups = CaptionGroups(PrefixTree(tokens, tokens != PAD))
    assert [tuple(index.shape) for index in groups.indices] == [(37, 5), (1, 61)]


@pytest.mark.parametrize("name", ["attention", "transformer"])
def test_an_uneven_batch_scores_as_its_captions_do_alone(name):
    decoder = scrambled(DECODERS[name](9, [5, WIDTH], **SIZES[name]), spread=0.3)
    features = tf.random.stateless_normal([len(UNEVEN), 5, WIDTH], [0, 0])
    together = decoder.log_probs(features, padded(UNEVEN))
    for image, caption in (0, 0), (0, 1), (1, 29), (7, 0):
        alone = decoder.log_probs(features[image][None], padded([[UNEVEN[image][caption]]]))[0, 0]
        np.testing.assert_allclose(together[image, caption, : len(alone)], alone, atol=1e-4)
