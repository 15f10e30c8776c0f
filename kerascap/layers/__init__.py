"""What networks are built from: their base classes, shared layers and fast paths."""

from kerascap.layers.grid import GridDecoder
from kerascap.layers.layout import Layout
from kerascap.layers.lstm import CaptionLSTM
from kerascap.layers.network import Tensors, WordEmbedding, dense

__all__ = ["CaptionLSTM", "GridDecoder", "Layout", "Tensors", "WordEmbedding", "dense"]
