"""From rows as they were written to examples: one for each image, with its file and its split."""

import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from kerascap.data.caption_set import SPLITS, CaptionSet, Example, Problem, shown
from kerascap.data.folders import ImageFinder, folded, image_stem, without_query
from kerascap.data.locating import NamedImage, locate
from kerascap.data.readers.rows import Reading, Row, clean_name
from kerascap.data.splits import eval_split, split_named, splits_from_folders
from kerascap.text.markers import without_markers
from kerascap.text.tokenizer import MAX_CAPTION_CHARACTERS

_BLANKS = {"", "n/a", "#n/a", "nan", "null", "#name?", "#ref!", "#value!"}
_ONLY_PUNCTUATION = re.compile(r"[ -/:-@\[-`{-~\u2000-\u206f。、]*")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")
_BROKEN_LIST = re.compile(r"""\[(\[|\{(?=')|(nan|None), )* ?['"‘’“”].*['"‘’“”] ?(,|\}?\]+$)""")
_LOST = "\ufffd"  # what a decoder writes for bytes that it cannot read
_SURROGATE = re.compile("[\ud800-\udfff]")


def group_rows(
    reading: Reading, listed: list[Row], finder: ImageFinder, resplit: bool
) -> CaptionSet:
    """`listed` holds the lines of the split lists. An example with no split given has split ''."""
    problems, notes = list(reading.problems), list(reading.notes)
    rows = [row for row in reading.rows if not row.flag]
    images = locate(_gather(rows, resplit, problems, notes), finder)
    flagged = _flagged(reading.rows, rows, notes) if len(rows) < len(reading.rows) else ()
    if not resplit and not any(image.splits for image in images):
        if listed:
            images = _apply_lists(images, listed, problems)
        else:
            splits = splits_from_folders([image.name for image in images])
            for image, split in zip(images, splits, strict=True):
                image.splits = {split: image.first} if split else {}
    meant = eval_split({split for image in images for split in image.splits})
    for image in (image for image in images if "eval" in image.splits):
        image.splits.setdefault(meant, image.splits.pop("eval"))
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
            namesake=image.namesake,
            generated=image.generated,
        )
        for image, name in zip(images, _unique_names(images), strict=True)
    )
    return CaptionSet(examples, tuple(problems), tuple(notes), flagged=flagged)


def _flagged(rows: list[Row], kept: list[Row], notes: list[str]) -> tuple[Example, ...]:
    """Tell of the captions that the data set disowns, and give the images that have no other."""
    captioned = {(row.folder, row.image) for row in kept}
    bare = {row.image: row for row in rows if (row.folder, row.image) not in captioned}
    flags = " or ".join(sorted({row.flag for row in rows} - {""}))
    note = f"Dropped the captions marked {flags}: {len(rows) - len(kept):,}."
    notes.append(note + (f" Images left out for having no other: {len(bare):,}." if bare else ""))
    return tuple(
        Example(name if row.id is None else row.id, name, Path(name), (), "")
        for name, row in bare.items()
    )


def clean_caption(caption: object) -> tuple[str, str | None]:
    """The caption on one line, and what makes it unusable."""
    if not isinstance(caption, str):
        blank = caption is None or caption != caption  # pandas writes NaN for an empty cell
        return "", "the caption is empty" if blank else "the caption is not text"
    text = " ".join(caption.replace(_LOST, " ").split())
    if not text.isprintable():
        text = " ".join(_CONTROLS.sub("", text).split())
    if len(text) > MAX_CAPTION_CHARACTERS:
        limit = f"the limit is {MAX_CAPTION_CHARACTERS:,}"
        return "", f"the caption has {len(text):,} characters and {limit}; shorten it"
    if len(text) < 8 and text.lower() in _BLANKS:
        return "", "the caption is empty"
    if _ONLY_PUNCTUATION.fullmatch(text):
        return "", "the caption has no words"
    if _BROKEN_LIST.match(text):
        return "", "the caption begins as a list does, but is none; mend its quotes and brackets"
    if text.isascii():
        return text, None
    if _SURROGATE.search(text):
        return "", "the caption holds half of a Unicode character"
    return unicodedata.normalize("NFC", text), None


def _unmarked(rows: list[Row], notes: list[str]) -> list[object]:
    """The rows' captions, without start and end markers. Also tells of those that hold _LOST."""
    written = [row.caption.strip() if isinstance(row.caption, str) else "" for row in rows]
    captions = without_markers(written)
    if count := sum(map(str.__ne__, written, captions)):
        notes.append(f"Dropped the start and end markers of {count:,} of the captions.")
    if damaged := [row for row, text in zip(rows, written, strict=True) if _LOST in text]:
        note = f"Read U+FFFD, which marks a lost character, as a space in {len(damaged):,} of the"
        notes.append(f"{note} captions. The first is in {damaged[0].file}.")
    return [
        caption if text else row.caption
        for row, text, caption in zip(rows, written, captions, strict=True)
    ]


def _gather(
    rows: list[Row], resplit: bool, problems: list[Problem], notes: list[str]
) -> list[NamedImage]:
    images: dict[tuple[str, str], NamedImage] = {}
    skipped: Counter[tuple[Path, int | None, str]] = Counter()
    for row, written in zip(rows, _unmarked(rows, notes), strict=True):
        image = images.get((row.folder, row.image))
        name = image.name if image else clean_name(row.image)
        caption, fault = clean_caption(written)
        fault = row.fault or fault
        given = "" if resplit else row.split.strip()
        split = given and split_named(given)
        if split is None:
            fault = f"the split {given[:40]!r} is none of {', '.join(SPLITS)}"
        if fault or not name:
            message = f"{shown(name)}: {fault}" if name else "the row names no image"
            skipped[row.file, row.line, message] += 1
            continue
        image = image or images.setdefault((row.folder, row.image), NamedImage(name, row))
        image.captions.append(caption)
        image.generated += (caption,) * row.generated
        if split:
            image.splits.setdefault(split, row)
    problems += [Problem(*place, skipped=count) for place, count in skipped.items()]
    return list(images.values())


def _apply_lists(
    images: list[NamedImage], listed: list[Row], problems: list[Problem]
) -> list[NamedImage]:
    by_stem = defaultdict(list)
    for image in images:
        by_stem[image_stem(without_query(image.name))].append(image)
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
            message = f"{image.name}: {missing}in none of the split lists"
            first, skipped = image.first, len(image.captions)
            problems.append(Problem(first.file, first.line, message, skipped, by_design=True))
    return [image for image in images if image.splits]


def _one_split(image: NamedImage, problems: list[Problem]) -> str:
    """An image in several splits stays in the one most held out, so that nothing leaks."""
    splits = [split for split in SPLITS if split in image.splits]
    if len(splits) > 1:
        row = image.splits[splits[0]]
        message = f"the same photo is in {' and '.join(splits)}; it is used in {splits[-1]} only"
        problems.append(Problem(row.file, row.line, f"{image.name}: {message}"))
    return splits[-1] if splits else ""


def _unique_names(images: list[NamedImage]) -> list[str]:
    """Short names, plus whatever tells namesakes apart."""
    names = [image.short_name for image in images]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else image.whole_name
        for image, name in zip(images, names, strict=True)
    ]
