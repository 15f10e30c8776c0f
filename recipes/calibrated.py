"""Fits a model's confidence on varied photos, and saves it in half precision.

python -m recipes.calibrated MODEL LIST PHOTOS COCO FOLDER OUT

LIST, PHOTOS, COCO and FOLDER are as for benchmarks.subjects, and only the validation splits are
read. A caption counts as right if it names its subject or, in COCO, has a CIDEr of 0.5.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.subjects import described, names_subject, subject_photos
from kerascap.data import load_data
from kerascap.formats.arrays import read_arrays, write_arrays
from kerascap.formats.calibration import RIGHT, Calibration
from kerascap.formats.model_folder import DESCRIPTION, ModelFolder
from kerascap.metrics import Scorer

COCO_PHOTOS = 100


def save_in_half_precision(model: ModelFolder, out: Path) -> None:
    out.mkdir()
    for name in model.about.checksums.keys() - {DESCRIPTION}:
        shutil.copy(model.path / name, out)
    for file in (out / f"{network}.safetensors" for network in model.about.networks):
        arrays = read_arrays(file)
        halves = {k: x.astype(np.float16) for k, x in arrays.items() if x.dtype == np.float32}
        write_arrays(file, arrays | halves)
    model.about.write(out)


@click.command(help=__doc__)
@click.argument("model")
@click.argument("table", metavar="LIST", type=Path)
@click.argument("photos", type=Path)
@click.argument("coco")
@click.argument("folder", type=Path)
@click.argument("out", type=Path)
def main(model: str, table: Path, photos: Path, coco: str, folder: Path, out: Path) -> None:
    subjects, others = subject_photos(table, photos, "val"), load_data(coco).split("val")
    others = others[:COCO_PHOTOS]
    captions, evidence = zip(
        *described(model, [*subjects, *others], folder, "caption"), strict=True
    )
    texts, count = [caption.text for caption in captions], len(subjects)
    named = list(map(names_subject, texts[:count], (photo.captions for photo in subjects)))
    ciders = Scorer([example.captions for example in others]).cider_per_image(texts[count:])
    calibration = Calibration.fit(captions, evidence, np.concatenate([named, ciders >= RIGHT]))
    stored = ModelFolder.open(model)
    about = replace(stored.about, calibration=calibration)
    save_in_half_precision(replace(stored, about=about), out)


if __name__ == "__main__":
    main()
