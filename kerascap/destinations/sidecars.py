"""The files of `caption --sidecars`: photo.txt beside each photo."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from kerascap._support.console import say
from kerascap._support.storage import NoRoomError, write_text
from kerascap.data.folders import files_by_stem, folded, is_image_name
from kerascap.data.images import ImageError
from kerascap.data.provenance import PERSON, Provenance, SidecarRecord
from kerascap.data.readers.sidecars import SIDECAR_SUFFIXES
from kerascap.destinations.rows import BY_A_PERSON, Author, Row, may_replace, why_kept


class Sidecars:
    """A `Destination`. A photo for which a person wrote any sidecar that `train` reads is left.

    A sidecar of ours is replaced if its photo has changed, or with `overwrite`.
    """

    def __init__(self, overwrite: bool = False) -> None:
        self._overwrite, self._record = overwrite, SidecarRecord()
        self._by_stem = cache(files_by_stem)

    def lacking(self, photos: Mapping[Path, str], model: Author) -> set[Path]:
        lacking, kept = set(), defaultdict(list)
        for photo, digest in photos.items():
            target, found = self._sidecars(photo)
            reason = why_kept(found.get(target), digest, model.digest, self._overwrite)
            if None in found.values() or reason == BY_A_PERSON:
                kept[BY_A_PERSON * (self._overwrite or model.digest == PERSON)].append(photo)
            elif reason is None:
                lacking.add(photo)
            else:
                kept[reason].append(photo)
        for reason, which in kept.items():
            if reason:
                say(f"Kept the sidecars {reason} ({len(which):,}, such as for {which[0]}).")
        return lacking

    def add(self, row: Row) -> None:
        target, found = self._sidecars(row.photo)
        if None in found.values():  # it was written or corrected while the job ran
            return
        if not all(may_replace(written, row) for written in found.values()):
            say(f"{row.photo} keeps its corrected sidecar: this row's caption is a model's.")
            return
        try:
            if row.caption is not None and found.get(target) != row.provenance:
                # The record comes first, so that a kill leaves no sidecar of ours unrecorded.
                self._record.add(target, row.model.name, row.provenance)
                write_text(target, row.caption + "\n")
            for file, written in found.items():
                same_photo = written and written.photo == row.digest
                if file == target and row.caption is None and same_photo:
                    say(f"{file} is left as it was: the new caption is below --min-confidence.")
                elif row.caption is None if file == target else same_photo:
                    file.unlink()  # it is of the photo that was here before, or has a new name
        except NoRoomError:
            raise
        except OSError as error:
            raise ImageError(str(target), f"cannot be written ({error.strerror})") from error

    def flush(self) -> None:
        """Each is written as it comes."""

    def _sidecars(self, photo: Path) -> tuple[Path, dict[Path, Provenance | None]]:
        """Where its caption goes; and the sidecars that it has, with the provenance of ours.

        a.jpg beside a.png gets a.jpg.txt, as a.txt could be of either.
        """
        by_stem = self._by_stem(photo.parent)
        alike, named = by_stem[folded(photo.stem)], by_stem[folded(photo.name)]
        # Where case counts, A.jpg.txt beside A.jpg is not a.jpg's.
        named = [f for f in named if f.stem == photo.name or f.with_suffix("") not in alike]
        shared = sum(is_image_name(file.name) for file in alike) > 1
        usual = photo.with_name(f"{photo.name if shared else photo.stem}.txt")
        own = [file for file in (*named, *([] if shared else alike), usual) if _is_sidecar(file)]
        files = dict.fromkeys([*own, *filter(_is_sidecar, alike)])
        return next(iter(own), usual), {file: self._provenance(file, photo) for file in files}

    def _provenance(self, sidecar: Path, photo: Path) -> Provenance | None:
        with suppress(OSError, UnicodeError):
            if sidecar.is_file():
                return self._record.find(sidecar, sidecar.read_text("utf-8-sig"), photo)
        return None


def _is_sidecar(file: Path) -> bool:
    return file.suffix.lower() in SIDECAR_SUFFIXES and os.path.lexists(file) and not file.is_dir()
