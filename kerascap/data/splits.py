"""Naming splits, and drawing the ones that the data does not give."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from kerascap.data.caption_set import SPLITS, CaptionSet, Example
from kerascap.data.folders import folded, image_stem

HELD_OUT = 0.1  # the share of images drawn for validation, and again for test
_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_named(word: str) -> str | None:
    """The split that a cell or a folder's name means: `Validation`, `restval`, `train2017`."""
    return _NAMES.get(folded(word).strip().rstrip("0123456789."))


def split_word(stem: str) -> str:
    """The one word of a file's name that names a split, as in `captions_train2017`, or ''."""
    words = [word for word in re.split(r"[\W_]+", stem) if split_named(word)]
    return words[0] if len(words) == 1 else ""


def splits_from_folders(names: Sequence[str]) -> list[str]:
    """Each image's split if every one lies in a folder such as `train/`, or else no splits."""
    splits = []
    for name in names:
        split = next(filter(None, map(split_named, reversed(name.split("/")[:-1]))), None)
        if split is None:  # then a folder `train/` may well hold locomotives
            return [""] * len(names)
        splits.append(split)
    return splits


def draw_splits(data: CaptionSet) -> CaptionSet:
    """Split the examples whose split is '', and hold out training images where none are given.

    An image's lot depends on its name alone, so adding images moves none. A set that gives val
    but no test, as COCO does, stays without one.
    """
    given = {example.split for example in data.examples}
    if not given & {"", "train"}:
        return data
    drawn = () if "val" in given else ("val",) if "test" in given else ("val", "test")
    examples = []
    for example, lot in zip(data.examples, _lots(data.examples), strict=True):
        split = example.split or "train"
        if split == "train" and "val" in drawn and lot < HELD_OUT:
            split = "val"
        elif split == "train" and "test" in drawn and lot >= 1 - HELD_OUT:
            split = "test"
        examples.append(example if split == example.split else replace(example, split=split))
    notes = data.notes
    if drawn:
        what = " and ".join(f"{HELD_OUT:.0%} for {split}" for split in drawn)
        notes += (f"The data gives no {' or '.join(drawn)} split: drew about {what}, by name.",)
    return replace(data, examples=tuple(examples), notes=notes, drawn=drawn)


def fill_splits(data: CaptionSet) -> CaptionSet:
    """Lend a training image to each drawn split that is empty, as can happen in a tiny set.

    The one whose lot came nearest is lent. More photos can therefore send it back to training, but
    never send an image that was trained on to val or test.
    """
    for split, nearest in zip(SPLITS[1:], (min, max), strict=True):
        sizes = data.sizes()
        if split not in data.drawn or sizes[split] or sizes["train"] < 2:
            continue
        examples, lots = list(data.examples), _lots(data.examples)
        training = [n for n, example in enumerate(examples) if example.split == "train"]
        lent = nearest(training, key=lots.__getitem__)
        examples[lent] = replace(examples[lent], split=split)
        note = f"No usable image fell in {split}: {examples[lent].name} stands in until one does."
        data = replace(data, examples=tuple(examples), notes=(*data.notes, note))
    return data


def _lots(examples: Sequence[Example]) -> list[float]:
    """A number in [0, 1) for each image, the same on every computer."""
    keys = [_lot_key(example.name) for example in examples]
    if len(set(keys)) == 1:  # 001/photo.jpg, 002/photo.jpg: only the folders tell them apart
        keys = [folded(example.name) for example in examples]
    digests = (hashlib.sha256(key.encode(errors="replace")).digest() for key in keys)
    return [int.from_bytes(digest[:6]) / 2**48 for digest in digests]


def _lot_key(name: str) -> str:
    """Runs were stored with these two extensions in the key, and must keep their splits."""
    kept = name[-4:].lower() in (".hif", ".mpo")
    return image_stem(name) + (name[-4:].lower() if kept else "")
