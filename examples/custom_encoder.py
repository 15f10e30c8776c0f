"""An encoder of one's own: how much of each of 27 colours is in each part of the image.

    cd examples && kerascap train DATA --encoder custom_encoder:colours

A network with weights reads them from `weights`, the path given as --encoder-weights.
"""

import itertools

import numpy as np
from keras import ops

from kerascap.encoders import Preset

PALETTE = np.array(list(itertools.product((0, 0.5, 1), repeat=3)), "float32")


def histograms(images, weights):
    """[batch, 64, 64, 3] in 0..1 -> the pooled vector [batch, 27] and the map [batch, 4, 4, 27]."""
    closeness = 2 * ops.matmul(images, PALETTE.T) - np.square(PALETTE).sum(axis=1)
    cells = ops.average_pool(ops.softmax(20 * closeness), 16, 16)
    return ops.mean(cells, axis=(1, 2)), cells


colours = Preset(width=27, size=64, mean=(0, 0, 0), std=(255, 255, 255), side=4, network=histograms)
