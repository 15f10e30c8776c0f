"""A path as a user typed it."""

import os
from pathlib import Path


def user_path(path: str | Path) -> Path:
    """With a leading ~ expanded. `Path.expanduser` would fail on a name such as ~draft.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
