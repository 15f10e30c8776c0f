"""Intervals and paired tests by resampling the images (Koehn 2004)."""

import numpy as np

from kerascap.metrics.protocols import Bootstrap


def resampled_means(rows: np.ndarray, settings: Bootstrap) -> np.ndarray:
    """Means [resamples, runs, statistics] of `rows` [runs, images, statistics] over redrawn images.

    The draws depend only on the seed and the number of images, which is what pairs two systems.
    """
    random = np.random.default_rng(settings.seed)
    images = rows.shape[1]
    draws = (random.integers(images, size=images) for _ in range(settings.resamples))
    return np.array([np.bincount(draw, minlength=images) / images @ rows for draw in draws])


def interval(draws: np.ndarray) -> list[float]:
    """The central 95% of the draws."""
    return np.percentile(draws, [2.5, 97.5]).tolist()


def p_value(differences: np.ndarray) -> float:
    """Two-sided: twice the share of draws on the rarer side of zero, so it matches the interval."""
    rarer = min(np.sum(differences <= 0), np.sum(differences >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(differences) + 1))
