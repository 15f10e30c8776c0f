"""Whether a photo is like a model's training photos. Nothing here imports TensorFlow."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from kerascap.formats.arrays import read_arrays, write_arrays

MOST_PHOTOS = 2000  # that a fit needs
_COMPONENTS, _FOLDS = 32, 5
_NEAR = 0.95  # the share of a domain's own photos that are wholly familiar
_LEAST_RAMP = 0.02


class Domain(NamedTuple):
    """The principal components of the training photos' unit vectors.

    They reconstruct a photo of the same domain far better than any other. `familiarity` falls from
    1 to 0 as the reconstruction error rises from the first of `limits` to the second.
    """

    mean: np.ndarray
    components: np.ndarray  # [width, count]
    limits: np.ndarray

    @classmethod
    def fit(cls, train: np.ndarray, val: np.ndarray) -> Self | None:
        """From vectors [photos, width], if there are enough.

        The limits come from photos that are held out. A small validation split cannot show them,
        nor can a training split of bursts and copies, so the wider of the two counts.
        """
        if len(train) < _FOLDS:
            return None
        folds = np.arange(len(train)) % _FOLDS
        others = [cls._of(train[folds != n]).errors(train[folds == n]) for n in range(_FOLDS)]
        whole, crossed = cls._of(train), np.concatenate(others)
        near = max(np.quantile(errors, _NEAR) for errors in (crossed, whole.errors(val)))
        ramp = max((np.quantile(crossed, _NEAR) - np.median(crossed)) / 2, _LEAST_RAMP)
        return whole._replace(limits=np.array([near, near + ramp], np.float32))

    @classmethod
    def _of(cls, vectors: np.ndarray) -> Self:
        vectors = _unit(vectors.astype(np.float32), np)
        mean, count = vectors.mean(axis=0), min(_COMPONENTS, max(min(vectors.shape) // 4, 1))
        components = np.linalg.svd(vectors - mean, full_matrices=False)[2][:count].T
        return cls(mean, np.ascontiguousarray(components), np.array([]))

    def errors(self, vectors: Any, ops: Any = np) -> Any:
        """Of each of `vectors` [photos, width]. `ops` is NumPy, or `keras.ops` for a graph."""
        centred = _unit(vectors, ops) - self.mean
        rest = centred - ops.matmul(ops.matmul(centred, self.components), self.components.T)
        return ops.sqrt(ops.sum(rest * rest, axis=1))

    def familiarity(self, vectors: Any, ops: Any = np) -> Any:
        near, far = self.limits.tolist()
        # A clip from 0 to 1 would become an op that TensorFlow Lite 2.9 lacks.
        return ops.clip(far - self.errors(vectors, ops), 0.0, far - near) / (far - near)

    def write(self, file: Path) -> None:
        write_arrays(file, self._asdict())

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls(**read_arrays(file))


def _unit(vectors: Any, ops: Any) -> Any:
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=1, keepdims=True) + 1e-12)
