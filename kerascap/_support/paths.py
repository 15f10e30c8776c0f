"""A path as a user typed it."""

import os
from pathlib import Path

from kerascap.errors import InputError


def user_path(path: str | Path) -> Path:
    """With a leading ~ expanded. `Path.expanduser` would fail on a name such as ~draft.csv."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A path is text or a Path, not {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111
