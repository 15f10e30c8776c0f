"""Captioning's loop: rows for the photos that need them, each taken to its destinations."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from kerascap._support.console import progress, say, warn
from kerascap.data.images import ImageError
from kerascap.data.library import XMP_SUFFIX
from kerascap.data.provenance import PERSON, photo_fingerprints
from kerascap.data.readers.sidecars import SIDECAR_SUFFIXES
from kerascap.destinations.rows import Author, Destination, Row
from kerascap.formats.calibration import UNSURE
from kerascap.litert.workers import in_turn, side_by_side

Source = Callable[[Sequence[Path]], Sequence[Row | None]]


class Job:
    """`photos` are those that will get a row, and `failed` counts those that could not."""

    def __init__(
        self, photos: Sequence[Path], destinations: Sequence[Destination], author: Author
    ) -> None:
        self.photos, self.failed, self._author = list(photos), 0, author
        self._lacking: dict[Destination, set[Path]] = {}
        if destinations:
            # photos/* also names the sidecars that an earlier call wrote.
            self.photos = [
                file
                for file in dict.fromkeys(photos)
                if file.suffix.lower() not in (*SIDECAR_SUFFIXES, XMP_SUFFIX)
            ]
            digests = dict(zip(self.photos, photo_fingerprints(self.photos), strict=True))
            self._lacking = {place: place.lacking(digests, author) for place in destinations}

    def pass_over_finished(self, way_out: str) -> None:
        """Keep only the photos that some destination lacks."""
        left = [p for p in self.photos if any(p in lacking for lacking in self._lacking.values())]
        if done := len(self.photos) - len(left):
            say(f"Passing over {done:,} of {len(self.photos):,} finished photos.{way_out}")
        self.photos = left

    def run(
        self, source: Source, bar: bool = True, batch_size: int | None = None
    ) -> Generator[Row, None, None]:
        """Each row, once its destinations have it. A photo that fails is reported and passed over.

        `source` is a model's `caption_rows`, or a table's `Corrections.rows`. Close the iterator if
        you leave it early, so that the rows held back are written. With a `batch_size`, `source`
        takes several such batches side by side.
        """
        captioned = doubtful = 0
        shown = progress("Captioning", len(self.photos)) if bar else nullcontext(int)
        with shown as advance, ExitStack() as at_the_end:
            for destination in self._lacking:
                at_the_end.callback(destination.flush)
            take = side_by_side if batch_size else in_turn
            results = take(source, self.photos, batch_size or 1)
            at_the_end.callback(results.close)
            for photo, result in zip(self.photos, results, strict=True):
                row = self._delivered(photo, result)
                advance(1)
                if row:
                    captioned += row.caption is not None
                    doubtful += row.caption is not None and row.unsure
                    yield row
        if self._lacking or self._author.digest == PERSON:
            self._sum_up(captioned, doubtful)

    def _sum_up(self, captioned: int, doubtful: int) -> None:
        share = f"{captioned:,} of {len(self.photos):,} photos"
        done, why = f"Captioned {share}.", "fell below --min-confidence"
        if self._author.digest == PERSON:
            done = f"Took the captions of {share} from {self._author.name}."
            why = f"have none there, or {why}"
        blank = len(self.photos) - captioned - self.failed
        say(done + f" {blank:,} {why}." * bool(blank))
        if doubtful:
            way_out = f"--min-confidence {UNSURE} leaves such photos without one"
            warn(f"the model is unsure of {doubtful:,} of these captions. {way_out}.")

    def _delivered(self, photo: Path, result: Callable[[], Row | None]) -> Row | None:
        try:
            row = result()
            for destination, lacking in self._lacking.items():
                if row and photo in lacking:
                    destination.add(row)
        except ImageError as error:
            say(f"Error: {error}")
            self.failed += 1
            return None
        return row
