"""Does a model learn a few names, use them only where they belong, and forget nothing else?

python -m benchmarks.names TAUGHT OTHERS LIST PHOTOS FOLDER --init general-small

TAUGHT is a captioned set. OTHERS has further photos of the same things, in a folder for each name.
LIST and PHOTOS are as for benchmarks.subjects. The default run goes in FOLDER. It prints a JSON
line for the start, and one for the trained model.

\b
right   the share of OTHERS' photos whose caption has their name, and none of the other names
leaked  the share of LIST's validation photos whose caption has any of the names
named   the share of those whose caption names their subject
"""

import json
from pathlib import Path
from statistics import fmean

import click

from benchmarks.subjects import described, names_subject, subject_photos
from kerascap import Settings, train
from kerascap.data import DataSource, Example, find_images
from kerascap.encoders.presets import INT8


@click.command(help=__doc__)
@click.argument("taught", type=DataSource)
@click.argument("others", type=Path)
@click.argument("table", metavar="LIST", type=Path)
@click.argument("photos", type=Path)
@click.argument("folder", type=Path)
@click.option("--init", required=True)
@click.option("--first", type=int, help="Take only that many of LIST's photos.")
def main(
    taught: DataSource, others: Path, table: Path, photos: Path, folder: Path, **options: str
) -> None:
    start, first = options["init"], options["first"]
    run = train(Settings(taught, init=start), folder / "run", resume=True)
    things = [Example(p.name, p.name, p, (p.parent.name,), "test") for p in find_images([others])]
    subjects = subject_photos(table, photos, "val")[: int(first) if first else None]
    names = {thing.captions[0] for thing in things}
    for label, model in ("start", start), ("trained", str(run.folder)):
        found = described(model, [*things, *subjects], folder / label, INT8)
        captions = [one.caption.text for one in found]
        said = [{name for name in names if names_subject(text, [name])} for text in captions]
        pairs = zip(captions[len(things) :], subjects, strict=True)
        line = {
            "right": fmean(own == set(e.captions) for own, e in zip(said, things, strict=False)),
            "leaked": fmean(map(bool, said[len(things) :])),
            "named": fmean(names_subject(text, example.captions) for text, example in pairs),
        }
        click.echo(json.dumps({"model": label} | line))


if __name__ == "__main__":
    main()
