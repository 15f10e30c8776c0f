"""`caption --attention`: a photo once for each word, lit where the model looked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kerascap.data import load_image
from kerascap.errors import InputError
from kerascap.inference.attention_maps import attention_maps, has_attention_maps
from kerascap.reports.sheet import TILE, check_sheet, draw_tiles
from kerascap.reports.thumbnails import thumbnail

MAX_PHOTOS = 8
_SHADE = 0.2


def overlay(photo: Image.Image, cells: np.ndarray) -> Image.Image:
    """The photo at full brightness on the cell with the most attention, and darker with less."""
    light = Image.fromarray((cells / max(cells.max(), 1e-9)).astype(np.float32))
    light = light.resize(photo.size, Image.Resampling.BICUBIC)
    gain = _SHADE + (1 - _SHADE) * np.asarray(light).clip(0, 1)
    return Image.fromarray((np.asarray(photo) * gain[..., None]).round().astype(np.uint8))


def check_attention_sheet(path: Path, photos: Sequence[Path]) -> None:
    check_sheet(path, photos, "--attention", MAX_PHOTOS)


def check_attention_maps(model: Any) -> None:
    if not has_attention_maps(model):
        raise InputError(
            "--attention needs a model folder whose decoder is attention or transformer, trained "
            "with a --grid. This model reads only the image as a whole, or is an export."
        )


def draw_attention_sheet(path: Path, model: Any, captioned: Sequence[tuple[Path, str]]) -> None:
    check_attention_maps(model)
    check_attention_sheet(path, [photo for photo, _ in captioned])
    tiles = []
    for file, caption in captioned:
        photo = thumbnail(file, TILE, enlarge=True)
        features = model.encoder.encode(load_image(file, model.encoder.size)[None])[0]
        tiles.append((photo, caption, file.name))
        for word, cells in attention_maps(model, features, caption):
            tiles.append((overlay(photo, cells), word, f"{cells.sum():.0%} on the grid"))
    draw_tiles(path, tiles)
