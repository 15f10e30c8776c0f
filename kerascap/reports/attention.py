"""Attention maps as heat maps over the photo, for the report and for `caption --attention`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import regex
from PIL import Image

from kerascap.errors import InputError
from kerascap.inference.attention_maps import AttentionMap
from kerascap.reports.sheet import TILE, check_sheet, draw_tiles
from kerascap.reports.thumbnails import thumbnail

FULL_HEAT = 8  # times the attention that a cell would get if all were spread evenly on the grid
_COLOUR_MAP = "cool"  # cyan to magenta: rare in photos, and seen on both white and black
_OPACITY = 0.7
_NO_TEXT = "(no text)"


def heat_map(photo: Image.Image, cells: np.ndarray) -> Image.Image:
    """The photo, tinted on one scale for all words, so that weak attention looks weak."""
    scaled = Image.fromarray((cells * max(cells.size / FULL_HEAT, 1)).astype(np.float32))
    heat = np.asarray(scaled.resize(photo.size, Image.Resampling.BICUBIC)).clip(0, 1)
    tint = matplotlib.colormaps[_COLOUR_MAP](heat, alpha=_OPACITY * heat, bytes=True)
    return Image.alpha_composite(photo.convert("RGBA"), Image.fromarray(tint)).convert("RGB")


def heat_map_key(size: tuple[int, int]) -> Image.Image:
    """A grey bar under no attention on the left, and full heat on the right."""
    cells = np.linspace(0, FULL_HEAT / size[0], size[0])
    return heat_map(Image.new("RGB", size, "silver"), cells[None])


def labelled(maps: Sequence[AttentionMap], caption: str) -> list[AttentionMap]:
    """`maps`, where a token that prints as nothing has the part of `caption` that it stands for.

    A caption is split into tokens again for its maps, and a word that the model put together from
    parts may then be the unknown token.
    """
    words = [word if word in caption else "" for word, _ in maps]
    pattern = r"\s*".join(f"({regex.escape(word)})" if word else r"(\S+?|)" for word in words)
    if spelt := regex.fullmatch(pattern, caption):
        words = spelt.groups()
    return [
        m._replace(word=word or m.word or _NO_TEXT) for m, word in zip(maps, words, strict=True)
    ]


def check_attention_maps(model: Any) -> None:
    if not model.has_attention_maps:
        raise InputError(
            "--attention needs a model folder whose decoder attends to an encoder's --grid, as "
            "attention, transformer and the tagged ones do. This model has another decoder, no "
            "grid or no encoder, or is an export."
        )


def draw_attention_sheet(path: Path, model: Any, captioned: Sequence[tuple[Path, str]]) -> None:
    check_sheet(path, [photo for photo, _ in captioned], "--attention")
    tiles = []
    for file, caption in captioned:
        photo = thumbnail(file, TILE, enlarge=True)
        tiles.append((photo, caption, file.name))
        for word, cells in labelled(model.attention_maps(file, caption), caption):
            tiles.append((heat_map(photo, cells), word, f"{cells.sum():.0%} on the grid"))
    key = f"Magenta is {FULL_HEAT} times a cell's even share, or more."
    draw_tiles(path, [*tiles, (heat_map_key((TILE[0], 32)), "Attention, weak to strong", key)])
