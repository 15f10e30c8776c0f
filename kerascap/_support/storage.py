"""Where files go, and writing them so that an interruption leaves the old one or the new one."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch

from kerascap.errors import InputError


def cache_folder() -> Path:
    """Downloads and features live here: $KERASCAP_CACHE, or the system's cache folder."""
    return Path(os.environ.get("KERASCAP_CACHE") or pooch.os_cache("kerascap"))


def check_writable(path: Path, option: str) -> None:
    """Refuse, before any work, a `path` whose folder cannot be made or written to."""
    try:
        tempfile.TemporaryFile(dir=next(f for f in path.absolute().parents if f.exists())).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Give another name with {option}."
        ) from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a hidden name beside `path` to write a file or a folder to, then rename it to `path`.

    A file replaces the old one in one step; a folder needs `path` to be absent or empty.
    Nothing is left behind on an error.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
