"""Choosing the images worth a look, each with its thumbnail and what was said of it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from kerascap.data import Example
from kerascap.errors import InputError
from kerascap.reports.attention import overlay
from kerascap.reports.evaluations import Group, RunEvaluation, Scored
from kerascap.reports.thumbnails import thumbnail

ENTRIES = 6
_BOX, _WORD_BOX, _QUALITY = (400, 300), (96, 96), 78


@dataclass(frozen=True)
class Line:
    """One model's caption of an image. `overlays` has each word with a JPEG of where it looked."""

    label: str
    text: str
    cider: float
    overlays: tuple[tuple[str, bytes], ...] = ()


@dataclass(frozen=True)
class Entry:
    """`jpeg` is None where there is no image file, as with --features."""

    name: str
    jpeg: bytes | None
    lines: tuple[Line, ...]
    references: tuple[str, ...]


@dataclass(frozen=True)
class Gallery:
    title: str
    explanation: str
    entries: list[Entry]


def run_galleries(run: RunEvaluation) -> list[Gallery]:
    """The best and worst images of the run's latest model, and those that RL changed most."""
    if not run.models:
        return []
    models = [(model.checkpoint.label, model) for model in run.models]
    before, after = run.models[0], run.models[-1]
    when = " after RL" if run.change else ""
    best, worst = _ends(np.argsort(-after.ciders, kind="stable").tolist(), ENTRIES)
    by_gain = np.argsort(before.ciders - after.ciders, kind="stable").tolist()
    gains, losses = _ends(_differing(by_gain, run.models), ENTRIES // 2)
    chosen = (
        ("Best", f"The highest CIDEr{when}.", best),
        ("Worst", f"The lowest CIDEr{when}. A true caption in other words also scores low.", worst),
        ("Most changed", "From the top and the bottom of the change in CIDEr.", gains + losses),
    )
    return [
        Gallery(title, explanation, _entries(run.examples, models, images))
        for title, explanation, images in chosen
        if images
    ]


def group_gallery(group: Group) -> Gallery | None:
    """The images on which the runs' kept models differ most."""
    kept = [run.kept for run in group.runs]
    spread = np.ptp([model.ciders for model in kept], axis=0)
    images = _differing(np.argsort(-spread, kind="stable").tolist(), kept)[:ENTRIES]
    if not images:
        return None
    models = [(run.reported.name, run.kept) for run in group.runs]
    entries = _entries(group.runs[0].examples, models, images)
    return Gallery("Where the runs differ most", "The widest gaps in CIDEr.", entries)


def _ends(order: list[int], count: int) -> tuple[list[int], list[int]]:
    """The first and the last of `order`, each from its end inwards, and no image in both."""
    middle = (len(order) + 1) // 2
    return order[:middle][:count], order[middle:][::-1][:count]


def _differing(images: list[int], models: Sequence[Scored]) -> list[int]:
    return [image for image in images if len({model.captions[image] for model in models}) > 1]


def _entries(
    examples: Sequence[Example], models: Sequence[tuple[str, Scored]], images: list[int]
) -> list[Entry]:
    entries = []
    for image in images:
        example, photo = examples[image], _photo(examples[image].path)
        lines = tuple(
            Line(label, m.captions[image], float(m.ciders[image]), _overlays(photo, m, image))
            for label, m in models
        )
        entries.append(
            Entry(example.name, _jpeg(photo) if photo else None, lines, example.captions)
        )
    return entries


def _overlays(
    photo: Image.Image | None, model: Scored, image: int
) -> tuple[tuple[str, bytes], ...]:
    if not (photo and model.maps):
        return ()
    small = ImageOps.contain(photo, _WORD_BOX)
    return tuple((word, _jpeg(overlay(small, cells))) for word, cells in model.maps(image))


def _photo(path: Path) -> Image.Image | None:
    try:
        return thumbnail(path, _BOX)
    except InputError:
        return None


def _jpeg(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=_QUALITY, optimize=True)
    return stream.getvalue()
