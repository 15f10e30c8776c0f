"""`python -m benchmarks.nouns`"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from kerascap.data import find_images
from kerascap.tags.nouns import VECTORS, WORDS, shipped_nouns

from .candidates import Rules
from .probes import kind_probes, reliability
from .vectors import stored_arrays
from .wordnet import WordNet

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Write the nouns of `caption --tags` into the package: `words`, `vectors`, then `probes`."""


@main.command()
@click.argument("wordnet", type=_FOLDER)
def words(wordnet: Path) -> None:
    """Choose the nouns from WordNet 3.0's folder. It needs wordfreq, torch and transformers."""
    from .choice import choose, plausible_compounds
    from .frequency import compound_zipfs

    lexicon = WordNet(wordnet)
    candidates = list(Rules(lexicon).candidates())
    chosen = choose(lexicon, candidates, compound_zipfs(plausible_compounds(candidates)))
    WORDS.write_text("".join(f"{word}\n" for word in chosen), "utf-8")


@main.command()
@click.argument("wordnet", type=_FOLDER)
@click.argument("photos", type=_FOLDER, nargs=-1, required=True)
def vectors(wordnet: Path, photos: tuple[Path, ...]) -> None:
    """Encode the nouns. Each folder of varied PHOTOS has an equal share in the mean photo."""
    from kerascap.features.siglip import Siglip

    siglip, nouns = Siglip(), WORDS.read_text("utf-8").splitlines()
    means = [siglip.photos(find_images([folder])).mean(axis=0) for folder in photos]
    arrays = stored_arrays(WordNet(wordnet), nouns, siglip.texts(nouns), np.mean(means, axis=0))
    np.savez_compressed(VECTORS, allow_pickle=False, **arrays)


@main.command()
@click.argument("table", metavar="LIST", type=Path)
@click.argument("subjects", type=_FOLDER)
@click.argument("kinds", type=_FOLDER)
@click.argument("photos", type=_FOLDER, nargs=-1, required=True)
def probes(table: Path, subjects: Path, kinds: Path, photos: tuple[Path, ...]) -> None:
    """Fit the kinds of pictures, and each noun's reliability.

    LIST and SUBJECTS are as for benchmarks.subjects, and only their train split is read. KINDS has
    a folder of pictures for each noun such as "screenshot". PHOTOS have none of those kinds.
    """
    from benchmarks.subjects import subject_photos
    from kerascap.features.siglip import Siglip

    def encoded(*paths: Path) -> np.ndarray:
        return Siglip().photos(find_images(paths), "int8")

    nouns, arrays = shipped_nouns(), dict(np.load(VECTORS))
    pictures = {folder.name: encoded(folder) for folder in sorted(kinds.iterdir())}
    rows = list(map(nouns.words.index, pictures))
    arrays["bias"][rows] = -np.inf
    others = replace(nouns, bias=arrays["bias"])
    fitted, arrays["bias"][rows] = kind_probes(others, pictures, encoded(*photos))
    arrays["steps"][rows] = np.rint(fitted / arrays["step"]).clip(-127, 127)
    nouns.vectors[rows] = fitted
    labelled = subject_photos(table, subjects, "train")
    seen = Siglip().photos([photo.path for photo in labelled], "int8")
    arrays["reliability"] = reliability(others, seen, [photo.captions for photo in labelled])
    np.savez_compressed(VECTORS, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
