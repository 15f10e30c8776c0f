"""Folders of photos that have no captions."""

from collections.abc import Sequence
from dataclasses import replace

from kerascap._support.console import say, warn
from kerascap._support.paths import user_path
from kerascap.data.caption_set import CaptionSet, Example
from kerascap.data.digests import image_digests
from kerascap.data.folders import find_images, is_image_name
from kerascap.data.images import ImageError
from kerascap.data.library import is_xmp
from kerascap.data.loading import parse_captions
from kerascap.data.provenance import photo_fingerprints
from kerascap.data.readers.rows import NoCaptions
from kerascap.data.source import DataSource
from kerascap.data.splits import draw_splits, fill_splits, splits_from_folders, with_draw_told
from kerascap.errors import InputError

_SHOWN = 3


def lacks_references(source: DataSource) -> bool:
    """Whether it is a folder with no captions, or only those that `kerascap caption` wrote.

    Captions that cannot be read count as references. Descriptions in the photos' metadata count
    only if most photos have one, as any folder may hold a few such photos.
    """
    if source.built_in or not user_path(source.data).is_dir():
        return False
    try:
        data = parse_captions(source)
    except NoCaptions:
        return True
    if all(e.file and (is_xmp(e.file) or is_image_name(e.file.name)) for e in data.examples):
        described = sum(not e.generated for e in data.examples)
        if 0 < 2 * described <= len(data.examples) + len(data.problems):
            return True
    ours = all(len(e.generated) == len(e.captions) for e in data.examples)
    return ours and bool(data.examples) and not any(p.skipped for p in data.problems)


def photo_set(source: DataSource) -> CaptionSet:
    """`split_photos`, for training."""
    data = split_photos(source)
    if not (data.sizes()["train"] and data.sizes()["val"]):
        raise InputError(
            f"{source.data} needs photos both to train on and to validate. Add more photos, or "
            "pass --resplit to ignore its folders' names."
        )
    return data


def split_photos(source: DataSource) -> CaptionSet:
    """The folder's photos, split by folders such as `train/`, or else with val drawn by name."""
    photos = _photos(source.data, source.strict)
    names = [] if source.resplit else [photo.name for photo in photos]
    splits = splits_from_folders(names) or [""] * len(photos)
    given = (
        replace(e, split="test" if s == "eval" else s) for e, s in zip(photos, splits, strict=True)
    )
    data = draw_splits(CaptionSet(tuple(given)))
    if "test" in data.drawn:  # any other folder of photos can test the model
        examples = (replace(e, split="train") if e.split == "test" else e for e in data.examples)
        data = replace(data, examples=tuple(examples), drawn=("val",))
    return with_draw_told(fill_splits(data))


def unlabelled_photos(folder: str, data: CaptionSet, strict: bool = False) -> tuple[Example, ...]:
    """The folder's photos, less those that `data` has already. Any captions there are not read."""
    photos = _photos(folder, strict)
    held_out = set(_marks([e for e in data.examples if e.split != "train"]))
    known = held_out | set(_marks(data.split("train")))
    marks = _marks(photos)
    new = tuple(photo for photo, mark in zip(photos, marks, strict=True) if mark not in known)
    if not new:
        raise InputError(f"Every photo of --unlabelled {folder} is in the data. Give other photos.")
    if copies := len(photos) - len(new):
        leaks = sum(mark in held_out for mark in marks)
        say(
            f"Left {copies:,} of the {len(photos):,} --unlabelled photos out: {leaks:,} as copies "
            f"of validation or test photos, and {copies - leaks:,} of training photos."
        )
    return new


def _marks(examples: Sequence[Example]) -> list[str]:
    return photo_fingerprints([example.path for example in examples])


def _photos(folder: str, strict: bool) -> list[Example]:
    """Those that can be decoded."""
    root = user_path(folder)
    if not root.is_dir():
        raise InputError(f"{folder}: no such folder of photos.")
    paths = find_images([root])
    outcomes = dict(zip(paths, image_digests(paths, decode=True), strict=True))
    if broken := [error for error in outcomes.values() if isinstance(error, ImageError)]:
        told = f"{len(broken):,} of the {len(paths):,} photos in {folder} cannot be used"
        lines = "".join(f"\n  {error}" for error in broken[:_SHOWN])
        if strict or len(broken) == len(paths):
            raise InputError(f"{told}. Mend or remove them:{lines}")
        warn(f"{told}, and are left out:{lines}")
    names = {p: p.relative_to(root).as_posix() for p in paths if isinstance(outcomes[p], bytes)}
    return [Example(name, name, path, (), "") for path, name in names.items()]
