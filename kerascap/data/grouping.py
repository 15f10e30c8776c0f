"""From rows as they were written to examples: one for each image, with its file and its split."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from kerascap.data.caption_set import SPLITS, CaptionSet, Example, Problem
from kerascap.data.folders import ImageFinder, folded, image_stem, url_address, without_query
from kerascap.data.readers.rows import Reading, Row, clean_name
from kerascap.data.splits import split_named, splits_from_folders
from kerascap.text.markers import without_markers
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
    namesake: str = ""

    @property
    def whole_name(self) -> str:
        return posixpath.join(self.first.folder, self.name)

    @property
    def short_name(self) -> str:
        """As written, less another computer's folders."""
        name = without_query(self.name)
        return posixpath.basename(name) if _ABSOLUTE.match(name) else name


def group_rows(
    reading: Reading, listed: list[Row], finder: ImageFinder, resplit: bool
) -> CaptionSet:
    """`listed` holds the lines of the split lists. An example with no split given has split ''."""
    problems, notes = list(reading.problems), list(reading.notes)
    rows = [row for row in reading.rows if not row.flag]
    images = _locate(_gather(rows, resplit, problems, notes), finder)
    flagged = _flagged(reading.rows, rows, notes) if len(rows) < len(reading.rows) else ()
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
            namesake=image.namesake,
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


def _unmarked(rows: list[Row], notes: list[str]) -> list[object]:
    """The rows' captions, without start and end markers."""
    written = [row.caption.strip() if isinstance(row.caption, str) else "" for row in rows]
    captions = without_markers(written)
    if count := sum(map(str.__ne__, written, captions)):
        notes.append(f"Dropped the start and end markers of {count:,} of the captions.")
    return [
        caption if text else row.caption
        for row, text, caption in zip(rows, written, captions, strict=True)
    ]


def _gather(
    rows: list[Row], resplit: bool, problems: list[Problem], notes: list[str]
) -> list[_Image]:
    images: dict[tuple[str, str], _Image] = {}
    skipped: Counter[tuple[Path, int | None, str]] = Counter()
    for row, written in zip(rows, _unmarked(rows, notes), strict=True):
        image = images.get((row.folder, row.image))
        name = image.name if image else clean_name(row.image)
        caption, fault = _clean_caption(written)
        fault = row.fault or fault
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
        made = image.first.path
        image.files = [made] if made else finder.find(image.name, image.first.folder)
        if made:
            claims[made.name].append(image)  # a digest: shards may repeat a photo
        elif len(image.files) == 1:
            claims[str(image.files[0])].append(image)
        else:
            claims[image.first.file.parts[:-1], folded(image.name)].append(image)
    located = []
    for rivals in claims.values():
        if len(rivals) > 1:
            located += _drop_namesakes(rivals) or _drop_clashes(rivals)
        for other in rivals[1:]:
            rivals[0].captions += other.captions
            rivals[0].splits = other.splits | rivals[0].splits
        located += rivals[:1]
    _pair_urls(located)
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


def _drop_clashes(rivals: list[_Image]) -> list[_Image]:
    """So are two URLs, and `70/thumb/1.jpg` and `71/thumb/1.jpg`: the file is at most one's."""
    places = [_place(image.name) for image in rivals]
    longest = max(places, key=len)
    if len(rivals[0].files) != 1 or all(_shared(place, longest) == len(place) for place in places):
        return []
    found = tuple(map(folded, rivals[0].files[0].parent.parts))
    fits = {place: _shared(place, found) for place in places if place}
    most = max(fits.values())
    best = [place for place, count in fits.items() if count == most]
    owners = [(), *best] if len(best) == 1 else [()]
    lost = [image for image, place in zip(rivals, places, strict=True) if place not in owners]
    rivals[:] = [image for image, place in zip(rivals, places, strict=True) if place in owners]
    for image in lost:
        image.files = []
    return lost


def _place(name: str) -> tuple[str, ...]:
    """The folders that tell an image from its namesakes. Another computer's tell nothing."""
    if address := url_address(name):
        path, mark, query = address.partition("?")
        return (*folded(path).split("/")[:-1], *([query] if mark else []))
    folders = [] if _ABSOLUTE.match(name) else folded(name).split("/")[:-1]
    return tuple(folder for folder in folders if folder != "..")


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """How many of their last folders are the same."""
    return len(posixpath.commonprefix([one[::-1], other[::-1]]))


def _pair_urls(images: list[_Image]) -> None:
    """Give each URL that shares its file name one of the others, for a message to name."""
    by_name = defaultdict(list)
    for image in images:
        if url_address(image.name):
            by_name[folded(image.short_name)].append(image)
    for first, *others in by_name.values():
        for other in others:
            first.namesake, other.namesake = others[0].first.image, first.first.image


def _apply_lists(images: list[_Image], listed: list[Row], problems: list[Problem]) -> list[_Image]:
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


def _one_split(image: _Image, problems: list[Problem]) -> str:
    """An image in several splits stays in the one most held out, so that nothing leaks."""
    splits = [split for split in SPLITS if split in image.splits]
    if len(splits) > 1:
        row = image.splits[splits[0]]
        message = f"the same photo is in {' and '.join(splits)}; it is used in {splits[-1]} only"
        problems.append(Problem(row.file, row.line, f"{image.name}: {message}"))
    return splits[-1] if splits else ""


def _unique_names(images: list[_Image]) -> list[str]:
    """Short names, plus whatever tells namesakes apart."""
    names = [image.short_name for image in images]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else image.whole_name
        for image, name in zip(images, names, strict=True)
    ]
