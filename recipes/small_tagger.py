"""Fitting a `KernelTagger`: from DINOv2's pooled features into SigLIP's space of nouns.

A photo's target is SigLIP's vector of it, moved towards the nouns that its captions use.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kerascap.layers.tagger import NOUN_LENGTH, KernelTagger
from kerascap.tags.nouns import SCALE, shipped_nouns
from kerascap.text.cased import spell_cased

NOUNS, CENTRES, SIZE, FOLDS = 3300, 3000, 192, 5
_CAPTION_WEIGHT, _NOUN_SCALE, _RIDGE, _RELIABILITY_RIDGE = 0.7, 20, 0.1, 5.0
_GAIN, _BIAS_GAIN = 0.5, 0.3  # of SigLIP's own scale


class Photos(NamedTuple):
    """`siglip` has a unit vector for each, and copies of one photo have the same `numbers`."""

    pooled: np.ndarray
    siglip: np.ndarray
    captions: Sequence[Sequence[str]]
    numbers: np.ndarray


class Fit(NamedTuple):
    """`held_out` is [photos, size]: the vectors from a fit without that photo."""

    tagger: KernelTagger
    words: list[str]
    held_out: np.ndarray


def imputed(
    pooled: np.ndarray, captions: Sequence[Sequence[str]], known: Mapping[int, np.ndarray]
) -> np.ndarray:
    """SigLIP's vectors of all the photos, from those that are `known`, by ridge regression."""
    x = np.hstack([_unit(pooled), _unit(_mentions(captions) @ shipped_nouns().vectors)])
    rows, y = list(known), np.stack(list(known.values()))
    x = x - x[rows].mean(axis=0)
    weights = np.linalg.solve(x[rows].T @ x[rows] + np.eye(x.shape[1]), x[rows].T @ y)
    vectors = (x @ weights + y.mean(axis=0)).astype(np.float32)
    vectors[rows] = y
    return vectors


def fit_tagger(photos: Photos) -> Fit:
    """All of its weights but `tokens`, which need a vocabulary."""
    nouns, mentions = shipped_nouns(), _mentions(photos.captions)
    mean = photos.siglip.mean(axis=0)
    scores = photos.siglip @ nouns.vectors.T + nouns.bias
    weights = mentions * np.exp(_NOUN_SCALE * (scores - scores.max(axis=1, keepdims=True)))
    captioned = _unit(weights @ nouns.vectors)
    targets = photos.siglip - mean + _CAPTION_WEIGHT * (captioned - captioned.mean(axis=0))
    # The last coordinate of a noun's vector says whether it takes "an".
    axes = np.pad(np.linalg.eigh(targets.T @ targets)[1][:, 1 - SIZE :], [(0, 0), (0, 1)])

    uses = nouns.probabilities(photos.siglip).sum(axis=0) + (mentions > 0).sum(axis=0)
    uses[[len(spell_cased(word)) > NOUN_LENGTH for word in nouns.words]] = -1
    kept = np.sort(np.argsort(-uses)[:NOUNS])
    words, vectors = [nouns.words[n] for n in kept], nouns.vectors[kept] @ axes
    vectors[:, -1] = [word[0].lower() in "aeiou" for word in words]
    bias = (nouns.bias + nouns.vectors @ mean)[kept]

    tagger = KernelTagger(photos.pooled.shape[1], CENTRES, NOUNS, SIZE)
    projection, held_out = _regression(tagger, photos, targets @ axes)
    projection, held_out = (_GAIN * SCALE * x for x in (projection, held_out))
    tagger.projection.assign(projection)
    tagger.nouns.assign(vectors)
    tagger.bias.assign(_BIAS_GAIN * SCALE * bias)
    chances = _softmax(tagger.logits(held_out).numpy())
    right = mentions[:, kept][np.arange(len(chances)), chances.argmax(axis=1)] > 0
    expected = chances @ vectors
    x = expected - expected.mean(axis=0)
    probe = np.linalg.solve(x.T @ x + _RELIABILITY_RIDGE * np.eye(SIZE), x.T @ right)
    tagger.reliability.assign((vectors - expected.mean(axis=0)) @ probe)
    return Fit(tagger, words, held_out)


def _regression(
    tagger: KernelTagger, photos: Photos, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """It places the centres by k-means, and gives the projection and the held-out vectors."""
    tagger.normalization.adapt(photos.pooled[:, None])
    points = _unit(tagger.normalization(photos.pooled).numpy())
    points = points[np.unique(photos.numbers, return_index=True)[1]]
    centres = np.random.default_rng(0).permutation(points)[:CENTRES]
    for _ in range(3):
        np.add.at(sums := centres / 1000, (points @ centres.T).argmax(axis=1), points)
        centres = _unit(sums)
    tagger.centres.assign(centres.T)

    x = tagger.nearness(photos.pooled).numpy()
    folds = [photos.numbers % FOLDS == n for n in range(FOLDS)]
    grams, sides = ([x[fold].T @ y[fold] for fold in folds] for y in (x, targets))
    gram, side = sum(grams) + _RIDGE * np.eye(CENTRES, dtype=np.float32), sum(sides)
    held_out = np.empty(targets.shape, np.float32)
    for fold, own_gram, own_side in zip(folds, grams, sides, strict=True):
        held_out[fold] = x[fold] @ np.linalg.solve(gram - own_gram, side - own_side)
    return np.linalg.solve(gram, side), held_out


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _mentions(captions: Sequence[Sequence[str]]) -> np.ndarray:
    """[photos, nouns]: the share of each photo's captions that hold a noun or its plural."""

    def split(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", text.lower())

    words = shipped_nouns().words
    numbers = {
        " ".join(split(word)) + ending: n
        for ending in ("es", "s", "")
        for n, word in enumerate(words)
    }
    shares = np.zeros((len(captions), len(words)), np.float32)
    for row, texts in zip(shares, captions, strict=True):
        for text in map(split, texts):
            phrases = {" ".join(text[n : n + k]) for n in range(len(text)) for k in (1, 2, 3)}
            row[[numbers[phrase] for phrase in phrases & numbers.keys()]] += 1 / len(texts)
    return shares


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6)
