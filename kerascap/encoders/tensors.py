"""The tensors of a PyTorch checkpoint, in NumPy. Nothing here imports TensorFlow."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open


class Tensors:
    """A .safetensors file, or a folder of its shards, read one tensor at a time as float32."""

    def __init__(self, path: Path) -> None:
        import ml_dtypes  # noqa: F401  # it gives NumPy bfloat16, and is slow to import

        paths = sorted(path.glob("model*.safetensors")) if path.is_dir() else [path]
        files = [safe_open(file, framework="np") for file in paths]
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        self.names = self._files.keys()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise ValueError(f"it has no tensor {name}")
        return self._files[name].get_tensor(name).astype(np.float32)

    def rows(self, name: str, numbers: Sequence[int]) -> np.ndarray:
        """Of a table, which is not read whole."""
        table = self._files[name].get_slice(name)
        return np.concatenate([table[n : n + 1] for n in numbers]).astype(np.float32)

    def count(self, part: str) -> int:
        """The number of weights in the tensors whose names hold `part`."""
        slices = (file.get_slice(name) for name, file in self._files.items() if part in name)
        return sum(math.prod(tensor.get_shape()) for tensor in slices)

    def affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


def resized(table: np.ndarray, side: int) -> np.ndarray:
    """A square table of positions [old * old, width] -> [side * side, width].

    This is PyTorch's bicubic filter (a = -0.75, edges repeated), as Hugging Face applies it.
    TensorFlow's has another `a`.
    """
    old = math.isqrt(len(table))
    centres = (np.arange(side)[:, None] + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d, a = np.abs(taps - centres), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    along_one_axis = np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1)])
    return (np.kron(along_one_axis, along_one_axis) @ table).astype(np.float32)
