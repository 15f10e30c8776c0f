"""The files of `caption --sidecars`: photo.txt beside each photo."""

import os
from collections.abc import Sequence
from pathlib import Path

from kerascap._support.storage import write_text
from kerascap.errors import InputError

from .caption_tables import Record


class Sidecars:
    """An existing one is kept, unless `overwrite`."""

    def __init__(self, photos: Sequence[Path], overwrite: bool) -> None:
        self._overwrite = overwrite
        owners: dict[Path, Path] = {}
        for photo in photos:
            sidecar = _sidecar(photo).absolute()
            if sidecar == photo.absolute():
                raise InputError(f"{photo} would be its own sidecar. Rename it, or leave it out.")
            if (other := owners.setdefault(sidecar, photo)).name != photo.name:
                raise InputError(
                    f"{other} and {photo} would share {sidecar.name}. Rename one, or use --out."
                )

    def __contains__(self, photo: Path) -> bool:
        return not self._overwrite and os.path.lexists(_sidecar(photo))

    def add(self, record: Record) -> None:
        if record["caption"] is not None:
            write_text(_sidecar(Path(record["image"])), record["caption"] + "\n")


def _sidecar(photo: Path) -> Path:
    return photo.with_suffix(".txt")
