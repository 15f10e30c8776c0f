"""Refusing, before any work, a place that a report or a sheet cannot or must not be written to."""

from collections.abc import Callable
from pathlib import Path

from kerascap._support.storage import check_writable
from kerascap.errors import InputError


def check_destination(path: Path, option: str, kind: str, ours: Callable[[Path], bool]) -> None:
    """`path` must be free or hold a `kind` that `ours` knows, in a folder that can be written."""
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder. Give a file's name.")
    if path.exists() and not (path.is_file() and ours(path)):
        raise InputError(
            f"{path} exists and is not a kerascap {kind}. Give another name with {option}."
        )
    check_writable(path, option)
