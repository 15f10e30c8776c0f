"""A file for each image: `x.jpg` with `x.txt`, `x.caption` or `x.jpg.txt`."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kerascap.data.caption_set import Problem
from kerascap.data.folders import (
    ImageFinder,
    folded,
    image_stem,
    is_image_name,
    is_mask,
    masks_note,
)
from kerascap.data.provenance import SidecarRecord, by_model
from kerascap.data.readers.rows import Reading, Row, UnreadableText, read_text

SIDECAR_SUFFIXES = (".txt", ".caption")
_LARGEST = 1_000_000  # characters in the text of one image
_SEVERAL_SENTENCES_OR_MARKDOWN = re.compile(r"[.!?।] +\w|[。！？]\w|^[-*#]", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?。！？।]\W*$")


def captions_in(text: str) -> list[tuple[int, str]]:
    """A text's captions with their lines: one a line, or one in all if it is in paragraphs.

    A stray empty line in a list of captions does not make paragraphs of them.
    """
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    gaps = [after - before > 1 for (before, _), (after, _) in itertools.pairwise(lines)]
    is_prose = _SEVERAL_SENTENCES_OR_MARKDOWN.search(text) or (
        all(gaps) and any(_SENTENCE_END.search(line[-9:]) for _, line in lines)
    )
    return [(lines[0][0], text.strip())] if any(gaps) and is_prose else lines


def images_of(file: Path, finder: ImageFinder) -> list[Path]:
    """The images that the file is named after: those beside it, or else those most like it."""
    fits = finder.by_stem.get(image_stem(file.stem), [])
    if is_image_name(file.stem):
        fits = [path for path in fits if folded(path.name) == folded(file.stem)]
    beside = [path for path in fits if path.parent == file.parent]
    if beside or file.parent in finder.image_folders:
        return beside
    return [path for path in fits if path.parent.name == file.parent.name] or fits


def read_sidecars(files: Sequence[Path], top: Path, finder: ImageFinder, encoding: str) -> Reading:
    """`top` is the folder that holds the files, and `finder` has one root."""
    reading, record = Reading(), SidecarRecord()
    captioned: set[Path] = set()
    for file in itertools.filterfalse(is_mask, files):
        images = images_of(file, finder)
        captioned.update(images)
        if len(images) > 1:
            found = " or ".join(map(str, images[:3]))
            way_out = f"put it beside its image, named as in {images[0].name}{file.suffix}"
            reading.skip(file, None, f"could describe {found}; {way_out}")
            continue
        if not images and finder.by_stem:
            reading.skip(file, None, f"no image is named {file.stem}")
            continue
        name = images[0].relative_to(finder.roots[0]) if images else file.relative_to(top)
        image = name.as_posix() if images else name.with_suffix("").as_posix()
        try:
            text = read_text(file, encoding, _LARGEST + 1)
        except UnreadableText as error:
            reading.skip(file, error.line, error.cause)
            continue
        if len(text) > _LARGEST:
            reading.skip(file, None, f"has over {_LARGEST:,} characters, the limit; shorten it")
            continue
        for number, line in captions_in(text) or [(1, "")]:
            written = record.find(file, line, images[0] if images else None)
            reading.rows.append(Row(file, number, image, line, generated=by_model(written)))
    if count := sum("\n" in str(row.caption) for row in reading.rows):
        reading.notes.append(
            f"{top}: read each sidecar that is in paragraphs ({count:,}) as one caption. For a "
            "caption a line, remove the empty lines."
        )
    photos = [path for paths in finder.by_stem.values() for path in paths]
    if masks := list(filter(is_mask, photos)):
        reading.notes.append(masks_note(top, masks))
    stems = Counter(photo.with_suffix("") for photo in photos)
    for photo in set(photos).difference(captioned, masks):
        sidecar = f"{photo.name if stems[photo.with_suffix('')] > 1 else photo.stem}.txt"
        reading.problems.append(Problem(photo, None, f"has no caption; write one in {sidecar}"))
    return reading
