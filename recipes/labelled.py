"""Examples for the recipes."""

import gzip
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from kerascap.data import Example, find_images


def example(file: Path, captions: Sequence[str]) -> Example:
    return Example(str(file), file.name, file, tuple(captions), "train")


def labelled(folder: Path, table: Path) -> list[Example]:
    """The pictures of `folder` that `table` has captions for, by the start of their SHA-256."""
    captions = json.loads(gzip.decompress(table.read_bytes()))
    keys = {f: hashlib.sha256(f.read_bytes()).hexdigest()[:16] for f in find_images([folder])}
    return [example(file, captions[key]) for file, key in keys.items() if key in captions]
