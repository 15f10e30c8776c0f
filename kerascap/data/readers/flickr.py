"""Flickr8k's and Flickr30k's files: `name#n<tab>caption`, and a list of names for each split."""

import re
from collections.abc import Container
from pathlib import Path

from kerascap.data.folders import IMAGE_SUFFIX, is_image_name
from kerascap.data.readers.rows import (
    CAPTION_NUMBER,
    NAME_THEN_CAPTION,
    Reading,
    Row,
    read_text,
    unquoted,
)
from kerascap.data.splits import split_named

_TOKEN_LINE = re.compile(rf"([^\t]+?){CAPTION_NUMBER}(?: *\t| +|$)(.*)")
_TOKEN_FILE = re.compile(r"^[^\t,;|\n]+#\d+ *\t", re.MULTILINE)
_STEM_THEN_WORDS = re.compile(r"\S*\d\S*(?: +[^\W\d]\S*){3}")
_MENTIONS_IMAGE = re.compile(IMAGE_SUFFIX, re.IGNORECASE)
_LIST_NAME = re.compile(r"(?:flickr_?\d+k[._])?([a-z]+?)(?:_?images)?\.txt", re.IGNORECASE)


def is_token_file(text: str) -> bool:
    """Whether most of the first lines are `name#n`, a tab and a caption, and nothing more."""
    lines = [line.strip() for line in text[:4096].split("\n") if line.strip()]
    fits = sum(bool(_TOKEN_FILE.match(line)) and line.count("\t") == 1 for line in lines)
    return 2 * fits > len(lines)


def read_tokens(file: Path, text: str) -> Reading:
    """Quotes, commas and `#` in a caption are its own: the format has no escapes.

    Only a spreadsheet's quotes around a whole caption are undone.
    """
    reading = Reading()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _TOKEN_LINE.match(line.strip()):
            reading.rows.append(Row(file, number, match[1], unquoted(match[2].strip())))
        elif line.strip() and (reading.rows or _MENTIONS_IMAGE.search(line)):  # else a title
            reading.skip(file, number, "expected an image name, #0, a tab and a caption")
    return reading


def read_split_lists(folder: Path, encoding: str, caption_files: Container[Path]) -> list[Row]:
    """The names in `Flickr_8k.trainImages.txt`, `val.txt` and the like, as rows with no caption."""
    rows = []
    for file in sorted(folder.iterdir()):
        if file not in caption_files and (split := listed_split(file, encoding)):
            lines = enumerate(read_text(file, encoding).split("\n"), 1)
            rows += [Row(file, n, line.strip(), None, split) for n, line in lines if line.strip()]
    return rows


def listed_split(file: Path, encoding: str) -> str | None:
    """The split whose names the file lists. A `train.txt` with captions in it is no such list."""
    match = _LIST_NAME.fullmatch(file.name)
    split = match and split_named(match[1])
    if not split or not file.is_file():
        return None
    lines = [line.strip() for line in read_text(file, encoding).split("\n") if line.strip()]
    return split if 2 * sum(map(_has_caption, lines)) <= len(lines) else None


def _has_caption(line: str) -> bool:
    spaced = not is_image_name(line) and (
        NAME_THEN_CAPTION.match(line) or _STEM_THEN_WORDS.match(line)
    )
    return bool(spaced or re.search(r"[\t,;|]", line))
