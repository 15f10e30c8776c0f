"""All that is stored: model folders and exports' manifests. Nothing here imports TensorFlow."""

from kerascap.formats.model_folder import EncoderSpec
from kerascap.formats.search import Caption, Search

__all__ = ["Caption", "EncoderSpec", "Search"]
