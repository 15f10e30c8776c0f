"""From rows as they were written to examples: one for each image, with its file and its split."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from kerascap.data.caption_set import SPLITS, CaptionSet, Example, Problem
from kerascap.data.folders import ImageFinder, folded, image_stem
from kerascap.data.readers.rows import Reading, Row, clean_name
from kerascap.data.splits import split_named, splits_from_folders
from kerascap.text.tokenizer import MAX_CAPTION_CHARACTERS

_BLANKS = {"", "n/a", "#n/a", "nan", "null", "#name?", "#ref!", "#value!"}
_ONLY_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~\u2000-\u206f。、]*")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9]*:/")


@dataclass(slots=True)
class _Image:
    name: str
    first: Row
    files: list[Path] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    splits: dict[str, Row] = field(default_factory=dict)

    @property
    def whole_name(self) -> str:
        return posixpath.join(self.first.folder, self.name)

    def problem(self, cause: str) -> Problem:
        message = f"{self.name}: {cause}"
        return Problem(self.first.file, self.first.line, message, len(self.captions))


def group_rows(
    reading: Reading, listed: list[Row], finder: ImageFinder, resplit: bool
) -> CaptionSet:
    """`listed` holds the lines of the split lists. An example with no split given has split ''."""
    problems = list(reading.problems)
    images = _locate(_gather(reading.rows, resplit, problems), finder)
    if not resplit and not any(image.splits for image in images):
        if listed:
            images = _apply_lists(images, listed, problems)
        else:
            splits = splits_from_folders([image.name for image in images])
            for image, split in zip(images, splits, strict=True):
                image.splits = {split: image.first} if split else {}
    examples = tuple(
        Example(
            id=name if image.first.id is None else image.first.id,
            name=name,
            path=image.files[0] if len(image.files) == 1 else finder.roots[0] / image.whole_name,
            captions=tuple(image.captions),
            split=_one_split(image, problems),
            file=image.first.file,
            line=image.first.line,
            candidates=tuple(image.files) if len(image.files) > 1 else (),
        )
        for image, name in zip(images, _unique_names(images), strict=True)
    )
    return CaptionSet(examples, tuple(problems), tuple(reading.notes))


def _clean_caption(caption: object) -> tuple[str, str | None]:
    """The caption on one line, and what makes it unusable."""
    if not isinstance(caption, str):
        blank = caption is None or caption != caption  # pandas writes NaN for an empty cell
        return "", "the caption is empty" if blank else "the caption is not text"
    text = " ".join(caption.split())
    if not text.isprintable():
        text = " ".join(_CONTROLS.sub("", text).split())
    if len(text) > MAX_CAPTION_CHARACTERS:
        limit = f"the limit is {MAX_CAPTION_CHARACTERS:,}"
        return "", f"the caption has {len(text):,} characters and {limit}; shorten it"
    if len(text) < 8 and text.lower() in _BLANKS:
        return "", "the caption is empty"
    if _ONLY_PUNCTUATION.fullmatch(text):
        return "", "the caption has no words"
    if text.isascii():
        return text, None
    if _SURROGATE.search(text):
        return "", "the caption holds half of a Unicode character"
    return unicodedata.normalize("NFC", text), None


def _gather(rows: Iterable[Row], resplit: bool, problems: list[Problem]) -> list[_Image]:
    images: dict[tuple[str, str], _Image] = {}
    skipped: Counter[tuple[Path, int | None, str]] = Counter()
    for row in rows:
        image = images.get((row.folder, row.image))
        name = image.name if image else clean_name(row.image)
        caption, fault = _clean_caption(row.caption)
        given = "" if resplit else row.split.strip()
        split = given and split_named(given)
        if split is None:
            fault = f"the split {given[:40]!r} is none of {', '.join(SPLITS)}"
        if fault or not name:
            message = f"{name[:200]}: {fault}" if name else "the row names no image"
            skipped[row.file, row.line, message] += 1
            continue
        image = image or images.setdefault((row.folder, row.image), _Image(name, row))
        image.captions.append(caption)
        if split:
            image.splits.setdefault(split, row)
    problems += [Problem(*place, skipped=count) for place, count in skipped.items()]
    return list(images.values())


def _locate(images: list[_Image], finder: ImageFinder) -> list[_Image]:
    """Find each image's file, and join the names that are spellings of one image."""
    claims: dict[object, list[_Image]] = defaultdict(list)
    for image in images:
        image.files = finder.find(image.name, image.first.folder)
        if len(image.files) == 1:
            claims[str(image.files[0])].append(image)
        else:
            claims[image.first.file.parts[:-1], folded(image.name)].append(image)
    located = []
    for rivals in claims.values():
        if len(rivals) > 1:
            located += _drop_namesakes(rivals)
        for other in rivals[1:]:
            rivals[0].captions += other.captions
            rivals[0].splits = other.splits | rivals[0].splits
        located += rivals[:1]
    return located


def _drop_namesakes(rivals: list[_Image]) -> list[_Image]:
    """`cats/1.jpg` and `dogs/1.jpg` are two images, even if only one `1.jpg` can be found."""
    parents = [folded(Path(image.name).parent.name) for image in rivals]
    if len(set(parents) - {""}) < 2 or len(rivals[0].files) != 1:
        return []
    true = ("", folded(rivals[0].files[0].parent.name))
    lost = [image for image, parent in zip(rivals, parents, strict=True) if parent not in true]
    for image in lost:
        rivals.remove(image)
        image.files = []
    return lost


def _apply_lists(images: list[_Image], listed: list[Row], problems: list[Problem]) -> list[_Image]:
    by_stem = defaultdict(list)
    for image in images:
        by_stem[image_stem(image.name)].append(image)
    for row in listed:
        name = clean_name(row.image)
        fits = by_stem.get(image_stem(name), [])
        if len(fits) > 1:
            fits = [image for image in fits if folded(image.name) == folded(name)] or fits
        for image in fits:
            image.splits.setdefault(row.split, row)
        if not fits:
            problems.append(Problem(row.file, row.line, f"{name}: listed, but has no caption"))
    if not any("train" in image.splits for image in images):
        return images
    for image in images:
        if not image.splits:
            missing = "" if image.files else "no such image, and "
            problems.append(image.problem(f"{missing}in none of the split lists"))
    return [image for image in images if image.splits]


def _one_split(image: _Image, problems: list[Problem]) -> str:
    """An image in several splits stays in the one most held out, so that nothing leaks."""
    splits = [split for split in SPLITS if split in image.splits]
    if len(splits) > 1:
        row = image.splits[splits[0]]
        message = f"the same photo is in {' and '.join(splits)}; it is used in {splits[-1]} only"
        problems.append(Problem(row.file, row.line, f"{image.name}: {message}"))
    return splits[-1] if splits else ""


def _unique_names(images: list[_Image]) -> list[str]:
    """Names as written, less another computer's folders, plus whatever tells namesakes apart."""
    names = [
        posixpath.basename(image.name) if _ABSOLUTE.match(image.name) else image.name
        for image in images
    ]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else image.whole_name
        for image, name in zip(images, names, strict=True)
    ]
