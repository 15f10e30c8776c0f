"""The towers that `caption` runs, as int8 encoders for a training split."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kerascap.encoders.encoder import as_cached
from kerascap.encoders.lookup import find_preset
from kerascap.litert.siglip import siglip_tower
from kerascap.litert.smolvlm import smolvlm_tower
from kerascap.litert.workers import side_by_side


@dataclass
class TowerEncoder:
    """It encodes as `Encoder.encode` does."""

    preset_name: str
    size: int
    features: Callable[[np.ndarray], np.ndarray]

    def encode(self, images: np.ndarray) -> np.ndarray:
        def features(batch: Sequence[np.ndarray]) -> list[np.ndarray]:
            return list(map(self.features, batch))

        with closing(side_by_side(features, list(images), loaded=True)) as results:
            return as_cached(np.stack([result() for result in results]), self.preset_name)


def tower_encoder(name: str, weights: Path | None, grid: int) -> TowerEncoder | None:
    """If there is one for these features. It needs no Keras network, and no converter."""
    preset = find_preset(name, weights)
    if (name, weights, grid) == ("siglip", None, 0):
        pooling = siglip_tower(preset)
        return TowerEncoder(name, preset.size, lambda pixels: pooling.features(pixels)[0])
    if name != "smolvlm" or grid != preset.side:
        return None
    tower = smolvlm_tower(name, weights)

    def features(pixels: np.ndarray) -> np.ndarray:
        tokens = tower.features(pixels)
        return np.concatenate([tokens.mean(axis=0, keepdims=True), tokens])

    return TowerEncoder(name, preset.size, features)
