"""SigLIP's vector of one photo, which its tags come from."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from kerascap._support.downloads import from_the_hub
from kerascap._support.last_image import LastImage
from kerascap.data.images import ImageSource, load_image
from kerascap.encoders.lookup import find_preset
from kerascap.encoders.presets import Preset
from kerascap.encoders.tensors import Tensors
from kerascap.litert import towers
from kerascap.litert.graph import Graph, Tensor
from kerascap.litert.runner import Runner


def photo_vector(photo: ImageSource) -> np.ndarray:
    """Of length 1."""
    preset = find_preset("siglip")
    vector = siglip_tower(preset)(load_image(photo, preset.size))
    return vector / np.linalg.norm(vector)


@lru_cache(1)
def siglip_tower(preset: Preset) -> Callable[[np.ndarray], np.ndarray]:
    """From pixels to the pooled vector."""

    def build(graph: Graph) -> dict[str, Tensor]:
        assert preset.checkpoint
        with from_the_hub():
            tensors = Tensors(preset.checkpoint.locate("siglip"))
        return {"features": towers.siglip(graph, preset, tensors)}

    run = Runner("SigLIP", f"siglip-{preset.revision}", build)
    return partial(LastImage[np.ndarray]().get, compute=lambda x: run(pixels=x)["features"][0])
