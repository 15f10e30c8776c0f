"""Training data for a small model, from a large one's captions (Kim and Rush 2016).

    kerascap caption PHOTOS --model TEACHER --candidates 5 --out teacher.jsonl
    python examples/distillation.py DATA PHOTOS teacher.jsonl OUT
    kerascap train OUT --captions all.jsonl --tokenizer cased --method xe --out runs/xe
    kerascap train OUT --captions real.jsonl --init runs/xe --epochs 0 --out runs/student

DATA has real captions, and gives the validation split. PHOTOS has those that only the teacher
captioned; its table may be gzipped.
"""

import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import click
import numpy as np
import pyarrow
from PIL import Image, ImageOps

from kerascap.data import find_images, load_data, load_image
from kerascap.metrics.chair import Objects
from kerascap.text import tokenize

SIZE = 224  # the encoder's
BORROWED = 2  # captions of other photos that a photo with under five real ones gets


class TextIndex:
    """Finds captions by the cosine of their TF-IDF vectors."""

    def __init__(self, captions: Sequence[str]) -> None:
        self.captions, rows = captions, defaultdict(list)
        for row, caption in enumerate(captions):
            for word in set(tokenize(caption)):
                rows[word].append(row)
        self.rows = {word: np.array(found) for word, found in rows.items()}
        self.weights = {word: math.log(len(captions) / len(rows[word])) ** 2 for word in rows}
        self.lengths = np.sqrt(self._products(list(rows))) + 1e-9

    def nearest(self, captions: Sequence[str]) -> Iterator[str]:
        cosines = self._products([w for text in captions for w in tokenize(text)]) / self.lengths
        best = np.argpartition(-cosines, min(20, len(cosines) - 1))[:20]
        return (self.captions[row] for row in best[np.argsort(-cosines[best])] if cosines[row])

    def _products(self, words: Sequence[str]) -> np.ndarray:
        sums = np.zeros(len(self.captions))
        for word in filter(self.rows.__contains__, words):
            sums[self.rows[word]] += self.weights[word]
        return sums


def sentence(text: str) -> str:
    """With a capital and a full stop, and not in capitals throughout."""
    text = " ".join((text.lower() if text.isupper() else text).split()).rstrip(" .")
    return f"{text[:1].upper()}{text[1:]}."


def augmented(path: Path) -> dict[str, Image.Image]:
    """The photo, and the mirror image of a crop of it that its name fixes."""
    photo, draw = Image.fromarray(load_image(path)), random.Random(path.stem)
    width, height = (side * draw.uniform(0.75, 0.95) for side in photo.size)
    left, top = draw.uniform(0, photo.width - width), draw.uniform(0, photo.height - height)
    whole, crop = (
        photo.resize((SIZE, SIZE), Image.Resampling.BILINEAR, box)
        for box in (None, (left, top, left + width, top + height))
    )
    return {"whole": whole, "crop": ImageOps.mirror(crop)}


def teacher_captions(table: str) -> dict[str, list[str]]:
    """By each photo's name, without its folder and suffix."""
    records = map(json.loads, pyarrow.input_stream(table).read().splitlines())
    return {
        Path(record["image"]).stem: [one["caption"] for one in record.get("candidates", [record])]
        for record in records
        if record["caption"]
    }


@click.command(help=__doc__)
@click.argument("data")
@click.argument("photos")
@click.argument("table")
@click.argument("out", type=Path)
@click.option("--objects", type=Objects, help="Drop added captions that name an absent object.")
@click.option("--text", type=Path, help="Captions of other photos to borrow from, one a line.")
def main(
    data: str, photos: str, table: str, out: Path, objects: Objects | None, text: Path | None
) -> None:
    real = {example.path.stem: example for example in load_data(data).examples}
    teacher = teacher_captions(table)
    paths = {path.stem: path for path in find_images([photos]) if path.stem in teacher}
    paths |= {name: example.path for name, example in real.items() if example.split != "test"}
    index = TextIndex(text.read_text("utf-8").splitlines()) if text else None
    tables: dict[str, list[dict[str, str]]] = {"all": [], "real": []}
    for name, path in sorted(paths.items()):

        def fits(caption: str, file: str = path.name) -> bool:
            return not objects or objects.annotated(file).issuperset(objects.mentioned(caption))

        split, own = (
            (real[name].split, list(real[name].captions)) if name in real else ("train", [])
        )
        copies, added = augmented(path), []
        if split == "train":  # nothing is added to what the student is scored on
            added = list(filter(fits, teacher.get(name, [])))
            if index and len(own) < 5:
                added += islice(filter(fits, index.nearest(own + added)), BORROWED)
        if not (own and split == "train"):  # real captions are scarce, so they are seen twice
            del copies["crop"]
        for kind, image in copies.items():
            file = f"{kind}/{name}.jpg"
            (out / kind).mkdir(parents=True, exist_ok=True)
            image.save(out / file, quality=95)
            for rows, captions in (tables["all"], own + added), (tables["real"], own):
                rows += [{"image": file, "caption": sentence(c), "split": split} for c in captions]
    for name, rows in tables.items():
        (out / f"{name}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows), "utf-8")


if __name__ == "__main__":
    main()
