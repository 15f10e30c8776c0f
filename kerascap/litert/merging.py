"""Token merging (Bolya et al. 2023): patches that are alike go on through a tower as one."""

from typing import NamedTuple, Self

import numpy as np

from kerascap.litert.graph import Tensor


def similarity(keys: Tensor) -> Tensor:
    """Of each odd token to each even one: in proportion to the cosine of their centred keys."""
    count, width = keys.shape
    centred = keys - keys.graph.constant(np.full((1, count), 1 / count)).matmul(keys)
    even, odd = centred.rms_norm(np.ones(width), 1e-12).reshape(-1, 2 * width).split(2, axis=1)
    return odd.matmul(even, transpose=True)


class Tokens(NamedTuple):
    """Attributes:
    x: [tokens, width].
    of_patch: the token that each patch is part of.
    """

    x: np.ndarray
    of_patch: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_patch).astype(np.float32)

    def merged(self, alike: np.ndarray, count: int) -> Self:
        """`count` tokens. The odd ones that are most `alike` an even one are averaged with it."""
        odd = np.argsort(-alike.max(axis=1), kind="stable")[: len(self.x) - count]
        leaving, joined = 2 * odd + 1, np.arange(len(self.x))
        joined[leaving] = 2 * alike[odd].argmax(axis=1)
        staying, places = np.unique(joined, return_inverse=True)
        weighted = self.x * self.sizes[:, None]
        sums = weighted[staying]
        np.add.at(sums, places[leaving], weighted[leaving])
        sizes = np.bincount(places, self.sizes).astype(np.float32)
        return self._replace(x=sums / sizes[:, None], of_patch=places[self.of_patch])
