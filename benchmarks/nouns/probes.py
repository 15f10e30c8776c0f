"""What labelled pictures add to the nouns' text vectors, by ridge regression on SigLIP's."""

from collections.abc import Mapping, Sequence

import numpy as np

from kerascap.formats.calibration import names
from kerascap.tags.nouns import Nouns

_PHOTO_WEIGHT, _KIND_RIDGE = 0.2, 0.3
_UNTOUCHED = 0.997  # the share of photos that get no kind among their first three tags
_SHARED = 0.87  # of the kinds' vectors: they count as synonyms, so a picture gets only one
_RELIABILITY_RIDGE, _LATER_TAG = 1.0, 0.6


def kind_probes(
    others: Nouns, kinds: Mapping[str, np.ndarray], photos: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector and a bias for each kind, from its pictures' vectors [pictures, width].

    By its text alone, "document" loses to the nouns that the document is about.
    """
    groups = [*kinds.values(), photos]
    labels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    weights = np.where(labels == len(kinds), _PHOTO_WEIGHT, 1.0)
    probes = _ridge(np.concatenate(groups), np.eye(len(groups))[labels], weights, _KIND_RIDGE).T
    no_photo, own = -probes[-1] / np.linalg.norm(probes[-1]), probes[:-1]
    own = own - np.outer(own @ no_photo, no_photo)
    own /= np.linalg.norm(own, axis=1, keepdims=True)
    vectors = _SHARED**0.5 * no_photo + (1 - _SHARED) ** 0.5 * own
    third = np.partition(photos @ others.vectors.T + others.bias, -3)[:, -3]
    centring = -((1 - _SHARED) ** 0.5) * own @ np.concatenate(groups[:-1]).mean(axis=0)
    lead = (photos @ vectors.T + centring).max(axis=1) - third
    return vectors, centring - np.quantile(lead, _UNTOUCHED)


def reliability(nouns: Nouns, photos: np.ndarray, accepted: Sequence[Sequence[str]]) -> np.ndarray:
    """Each noun's, from photos and the words that count as naming each one's subject."""
    hits = np.array(
        [
            [any(names(nouns.words[n], word) for word in words) for n in tags]
            for tags, words in zip(nouns.nearest(photos, 3), accepted, strict=True)
        ]
    )
    right = np.maximum(hits[:, 0], _LATER_TAG * hits[:, 1:].any(axis=1))
    expected = nouns.probabilities(photos) @ nouns.vectors
    probe = _ridge(expected, right[:, None], np.ones(len(right)), _RELIABILITY_RIDGE)[:, 0]
    return ((nouns.vectors - expected.mean(axis=0)) @ probe).astype(np.float32)


def _ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    x = x - np.average(x, axis=0, weights=weights)
    return np.linalg.solve((x.T * weights) @ x + penalty * np.eye(x.shape[1]), (x.T * weights) @ y)
