"""Do a model's captions name their photo's subject, and tell the photo from the others?

python -m benchmarks.subjects LIST PHOTOS COCO FOLDER MODEL...

LIST is a tab-separated table with the columns name, split and accepted: the words, joined by |,
that count as naming the subject of PHOTOS/split/name. COCO is a captioned set. Each model's
captions are kept in FOLDER. It prints a JSON line a model, with 95% intervals, and paired
differences from the first model.

\b
named   the share of LIST's photos whose caption holds an accepted word, or its plural
lost    the share of all the photos that SigLIP 2 does not rank first for their own caption
cosine  100 x SigLIP 2's cosine of photo and caption
sure    the share of LIST's photos whose confidence is at least 0.5
warned  the share of those not named whose confidence is less
auroc   the chance that a named photo has more confidence than one that is not
"""

import csv
import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from kerascap._support.startup import start_tensorflow
from kerascap.data import Example, load_data
from kerascap.encoders.presets import PRECISIONS
from kerascap.formats.calibration import UNSURE, Evidence, confidence, names
from kerascap.formats.search import Caption
from kerascap.inference import open_model
from kerascap.layers.inputs import with_inputs
from kerascap.metrics import Objects, Scorer
from kerascap.metrics.bootstrap import estimate, interval, paired_differences
from kerascap.metrics.protocols import Bootstrap
from kerascap.text import tokenize


class Described(NamedTuple):
    caption: Caption
    evidence: Evidence


def names_subject(caption: str, accepted: Sequence[str]) -> bool:
    return any(names(caption, word) for word in accepted)


def subject_photos(table: Path, photos: Path, split: str) -> list[Example]:
    """Each one's `captions` are its accepted words."""
    with table.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["split"] == split]
    return [
        Example(name, name, photos / split / name, tuple(words.split("|")), split)
        for name, words in ((row["name"], row["accepted"]) for row in rows)
    ]


def kept(file: Path, make: Callable[[], Any]) -> Any:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(make(), indent=0))
    return json.loads(file.read_text())


def described(model: str, photos: Sequence[Example], folder: Path, runner: str) -> list[Described]:
    def write() -> list[tuple[Caption, Evidence]]:
        opened, paths = open_model(model), [photo.path for photo in photos]
        if runner == "caption":
            return [(opened.describe(path), opened.evidence(path)) for path in paths]
        keras, precision = opened.in_keras(), runner
        inputs = keras.base.inputs(keras.decoder.needs, paths, keras.vocabulary, precision)
        features = with_inputs(keras.base.features(photos, precision=precision), inputs)
        found = keras.describe_features(features), keras.evidence_of(features)
        return list(zip(*found, strict=True))

    return [Described(Caption(*a), Evidence(*b)) for a, b in kept(folder / "captions.json", write)]


def auroc(scores: np.ndarray, right: np.ndarray) -> float:
    return float((1 + np.sign(scores[right, None] - scores[~right]).mean()) / 2)


def per_photo(
    model: str, subjects: Sequence[Example], coco: Sequence[Example], folder: Path, **options: Any
) -> dict[str, np.ndarray]:
    """Each measure's value on each photo that it applies to."""
    photos = [*subjects, *coco]

    def judge() -> dict[str, list[float]]:
        cosines = _judge().cosines(captions, [photo.path for photo in photos])
        lost = cosines.argmax(axis=1) != np.arange(len(photos))
        return {"lost": lost.tolist(), "cosine": (100 * cosines.diagonal()).tolist()}

    found = described(model, photos, folder, options["runner"])
    captions, calibration = [one.caption.text for one in found], open_model(model).calibration
    ours, theirs = captions[: len(subjects)], captions[len(subjects) :]
    measures = {
        "named": [names_subject(c, e.captions) for c, e in zip(ours, subjects, strict=True)],
        "confidence": [confidence(*one, calibration) for one in found[: len(subjects)]],
        "words": [len(tokenize(caption)) for caption in ours],
        "cider": Scorer([example.captions for example in coco]).cider_per_image(theirs),
    } | (kept(folder / "siglip2.json", judge) if options["judge"] else {})
    if objects := options["objects"]:
        measures["chair_s"] = objects.counts(theirs, list(map(objects.present, coco)))[:, 0]
    return {name: np.asarray(values, float) for name, values in measures.items()}


def of_confidence(confidences: np.ndarray, named: np.ndarray) -> dict[str, Any]:
    def figures(photos: np.ndarray) -> list[float]:
        own, right = confidences[photos], named[photos] > 0
        return [np.mean(own >= UNSURE), np.mean(own[~right] < UNSURE), auroc(own, right)]

    draws = np.random.default_rng(0).integers(len(named), size=(Bootstrap().resamples, len(named)))
    means, drawn = figures(np.arange(len(named))), np.array(list(map(figures, draws))).T
    return {
        name: {"mean": mean, "interval": interval(own)}
        for name, mean, own in zip(("sure", "warned", "auroc"), means, drawn, strict=True)
    }


def folder_for(root: Path, model: str, split: str, first: int | None, runner: str) -> Path:
    return root / f"{split}-{first or 'all'}-{runner}" / re.sub(r"\W+", "-", model)


@cache
def _judge() -> Any:
    from benchmarks.judge import Siglip2

    return Siglip2()


@click.command(help=__doc__)
@click.argument("table", metavar="LIST", type=Path)
@click.argument("photos", type=Path)
@click.argument("coco")
@click.argument("folder", type=Path)
@click.argument("models", nargs=-1, required=True)
@click.option("--split", default="val", show_default=True)
@click.option("--first", type=int, help="Take only that many photos of each set.")
@click.option("--objects", type=Objects, help="COCO's instances file, for chair_s.")
@click.option("--judge/--no-judge", default=True, help="Measure lost and cosine.")
@click.option(
    "--runner",
    type=click.Choice([*PRECISIONS, "caption"]),
    default=PRECISIONS[0],
    help="Keras, on features that are encoded in that precision; or what `caption` takes.",
)
def main(table: Path, photos: Path, coco: str, models: Sequence[str], **options: Any) -> None:
    start_tensorflow()
    split, first, root = options["split"], options["first"], options.pop("folder")
    sets = subject_photos(table, photos, split)[:first], load_data(coco).split(split)[:first]
    baseline: dict[str, Any] = {}
    for model in models:
        folder = folder_for(root, model, split, first, options["runner"])
        line: dict[str, Any] = {"model": model}
        measures = per_photo(model, *sets, folder, **options)
        line |= of_confidence(measures.pop("confidence"), measures["named"])
        for name, values in measures.items():
            own = estimate(values[None, :, None], lambda means: means, Bootstrap())
            gain = paired_differences([name], baseline.setdefault(name, own), own)[name]
            line[name] = {"mean": gain["b"], "interval": interval(own[1][:, 0])}
            line[name] |= {"gain": gain["difference"], "gain_interval": gain["interval"]}
        click.echo(json.dumps(line))


if __name__ == "__main__":
    main()
