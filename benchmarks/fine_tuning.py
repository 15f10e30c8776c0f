"""The table of docs/fine-tuning.md: test CIDEr after default runs, with --init and without.

python -m benchmarks.fine_tuning FOLDER --set NAME DATA IMAGES RUNS ...

RUNS is a list such as general-small:50,general-small:500,general:500. Each is a start and a number
of training photos, or `all`. It validates on a fifth as many photos, and at most 100; `all` takes
both splits whole. Photos are taken in the order of their names' SHA-256. The runs and their
captions stay in FOLDER, and resume.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import click

from benchmarks.subjects import kept
from kerascap import Captioner, Settings, train
from kerascap.data import CaptionSet, DataSource, Example, checked_data
from kerascap.encoders.presets import FLOAT32, INT8
from kerascap.layers.inputs import with_inputs
from kerascap.metrics import Scorer

_SLOW_START, _ITS_TEST_PHOTOS = "general", 300
_HEADER = "Captions", "Photos", "`--init`", "The start", "From nothing", "Fine-tuned", "Gain"


@dataclass
class Set:
    name: str
    source: DataSource
    folder: Path

    @cached_property
    def data(self) -> CaptionSet:
        return checked_data(self.source, quiet=True)

    def split(self, name: str) -> list[Example]:
        return sorted(self.data.split(name), key=lambda e: hashlib.sha256(e.name.encode()).digest())

    def trained(self, start: str | None, size: str) -> Path:
        data = self.data
        if size != "all":
            val = self.split("val")[: min(int(size) // 5, 100)]
            data = replace(data, examples=(*self.split("train")[: int(size)], *val))
        out = self.folder / f"{start or 'nothing'}-{size}"
        return train(Settings(self.source, init=start), out, resume=True, data=data).folder

    def captions(self, model: str | Path, photos: Sequence[Example]) -> list[str]:
        def write() -> list[str]:
            opened, paths = Captioner.load(model), [photo.path for photo in photos]
            precision = INT8 if opened.follows_prompts else FLOAT32  # as `caption` encodes
            inputs = opened.base.inputs(opened.decoder.needs, paths, opened.vocabulary, precision)
            features = with_inputs(opened.base.features(photos, precision=precision), inputs)
            return [caption.text for caption in opened.describe_features(features)]

        return kept(self.folder / f"{Path(model).name}-on-{len(photos)}.json", write)

    def row(self, start: str, size: str) -> list[str]:
        """The gain is over the better of the start and the run from nothing."""
        test = self.split("test")[: _ITS_TEST_PHOTOS if start == _SLOW_START else None]
        scorer = Scorer([example.captions for example in test])
        models = start, self.trained(None, size), self.trained(start, size)
        *others, tuned = runs = [self.captions(model, test) for model in models]
        ciders = [scorer.score(run)["cider"] for run in runs]
        gain = scorer.compare(others[ciders[1] > ciders[0]], tuned)["cider"]
        shown = "{:+.2f} ({:+.2f} to {:+.2f})".format(gain["difference"], *gain["interval"])
        return [self.name, size, f"`{start}`", *(f"{cider:.2f}" for cider in ciders), shown]


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--set", "sets", nargs=4, multiple=True, required=True, metavar="...")
def main(folder: Path, sets: Sequence[tuple[str, str, str, str]]) -> None:
    def show(cells: Sequence[str]) -> None:
        click.echo(f"| {' | '.join(cells)} |")

    show(_HEADER)
    show(["---"] * len(_HEADER))
    for name, data, images, runs in sets:
        one = Set(name, DataSource(data, images), folder / name)
        for run in runs.split(","):
            show(one.row(*run.split(":")))


if __name__ == "__main__":
    main()
