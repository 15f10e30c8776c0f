"""What a run learns from: the training and validation splits, with their features."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kerascap.data import Example
from kerascap.formats.search import MAX_LENGTH
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.metrics import Scorer
from kerascap.text import Vocabulary

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    train: TrainingSet
    val_examples: Sequence[Example]
    val_features: Any
    val_scorer: Scorer


def usual_length(vocabulary: Vocabulary, examples: Sequence[Example]) -> int:
    """A limit in tokens that 99% of the captions keep to, the end token included."""
    sample = examples[:: len(examples) // 5000 + 1]
    lengths = [len(vocabulary.encode(text)) + 1 for example in sample for text in example.captions]
    return int(np.clip(np.ceil(np.percentile(lengths, 99)), 2, MAX_LENGTH))


def caption_digests(split: str, examples: Sequence[Example]) -> dict[str, str]:
    names, captions = hashlib.sha256(), hashlib.sha256()
    for example in examples:
        names.update(json.dumps(example.name).encode())
        captions.update(json.dumps(example.captions).encode())
    return {
        f"number of {split} images": str(len(examples)),
        f"{split} images' names": names.hexdigest()[:12],
        f"{split} captions": captions.hexdigest()[:12],
    }


def feature_digest(split: str, features: Any) -> dict[str, str]:
    digest = hashlib.sha256()
    for rows in np.array_split(np.arange(len(features)), len(features) // _ROWS_AT_ONCE + 1):
        digest.update(features[rows].tobytes())
    return {f"{split} images' features": digest.hexdigest()[:12]}


def check_same_data(saved: dict[str, str], found: dict[str, str]) -> None:
    for name, digest in found.items():
        if saved.get(name, digest) != digest:
            raise InputError(
                f"This run cannot be resumed on other data: the {name} changed "
                f"({saved[name]} then, {digest} now). Restore the data, or give another --out."
            )
