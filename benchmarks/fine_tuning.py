"""A small set three ways: a model as it is, that model fine-tuned, and a new one.

python -m benchmarks.fine_tuning MODEL DATA FOLDER

A small set's own test split is too small to tell them apart, so every image is held out once, in
one of four folds, and all held-out captions are scored together. The runs go in FOLDER, and resume.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from kerascap import Settings, train
from kerascap.data import CaptionSet, DataSource, checked_data
from kerascap.inference.loading import open_captioner
from kerascap.metrics import Scorer

FOLDS, VALIDATION_EVERY = 4, 7


def run(model: str, source: DataSource, folder: Path) -> dict[str, Any]:
    data, start = checked_data(source), open_captioner(model)
    ways = {
        "fine-tuned": Settings(source, init=model),
        "from nothing": Settings(source, encoder=start.encoder_spec.name),
    }
    references: list[tuple[str, ...]] = []
    captions: dict[str, list[str]] = {name: [] for name in ["untouched", *ways]}
    for fold in range(FOLDS):
        folded = _folded(data, fold)
        models = {"untouched": start}
        for name, settings in ways.items():
            done = train(settings, folder / f"{name}-{fold}", resume=True, data=folded)
            models[name] = open_captioner(done.folder)
        held_out = folded.split("test")
        references += [example.captions for example in held_out]
        for name, one in models.items():
            captions[name] += [c.text for c in one.describe_examples(held_out, None, one.search)]
    scorer = Scorer(references)
    return {
        "scores": {name: scorer.score(found) for name, found in captions.items()},
        "gain of fine-tuned over": {
            name: scorer.compare(captions[name], captions["fine-tuned"])["cider"]
            for name in ("untouched", "from nothing")
        },
    }


def _folded(data: CaptionSet, fold: int) -> CaptionSet:
    def split(n: int) -> str:
        return "test" if n % FOLDS == fold else "val" if n % VALIDATION_EVERY == 0 else "train"

    examples = (replace(example, split=split(n)) for n, example in enumerate(data.examples))
    return replace(data, examples=tuple(examples))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(json.dumps(run(sys.argv[1], DataSource(sys.argv[2]), Path(sys.argv[3])), indent=2))
