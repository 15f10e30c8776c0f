"""SigLIP's vector of one photo, which its tags come from."""

from functools import lru_cache

import numpy as np

from kerascap._support.downloads import from_the_hub
from kerascap.data.images import ImageSource, load_image
from kerascap.encoders.lookup import find_preset
from kerascap.encoders.presets import Preset
from kerascap.encoders.tensors import Tensors
from kerascap.litert import towers
from kerascap.litert.graph import Graph, Tensor
from kerascap.litert.runner import ImageRunner


def photo_vector(photo: ImageSource) -> np.ndarray:
    """Of length 1."""
    preset = find_preset("siglip")
    pixels = load_image(photo, preset.size)
    [vector] = siglip_tower(preset).features(pixels)
    return vector / np.linalg.norm(vector)


@lru_cache(1)
def siglip_tower(preset: Preset) -> ImageRunner:
    def build(graph: Graph) -> Tensor:
        assert preset.checkpoint
        with from_the_hub():
            tensors = Tensors(preset.checkpoint.locate("siglip"))
        return towers.siglip(graph, preset, tensors)

    return ImageRunner("SigLIP", f"siglip-{preset.revision}", build)
