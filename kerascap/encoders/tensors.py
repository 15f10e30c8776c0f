"""The tensors of a PyTorch checkpoint, in NumPy. Nothing here imports TensorFlow."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open


class Tensors:
    """A .safetensors file, or a folder of its shards, read one tensor at a time as float32."""

    def __init__(self, path: Path) -> None:
        paths = sorted(path.glob("model*.safetensors")) if path.is_dir() else [path]
        files = [safe_open(file, framework="np") for file in paths]
        self._files = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        self._bfloat16 = {name: x for file in paths for name, x in _bfloat16_bits(file).items()}
        self.names = self._files.keys()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise ValueError(f"it has no tensor {name}")
        if name in self._bfloat16:
            return _widened(self._bfloat16[name])
        return self._files[name].get_tensor(name).astype(np.float32)

    def rows(self, name: str, numbers: Sequence[int]) -> np.ndarray:
        """Of a table, which is not read whole."""
        if name in self._bfloat16:
            return _widened(self._bfloat16[name][list(numbers)])
        table = self._files[name].get_slice(name)
        return np.concatenate([table[n : n + 1] for n in numbers]).astype(np.float32)

    def count(self, part: str) -> int:
        """The number of weights in the tensors whose names hold `part`."""
        slices = (file.get_slice(name) for name, file in self._files.items() if part in name)
        return sum(math.prod(tensor.get_shape()) for tensor in slices)

    def affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


def _bfloat16_bits(file: Path) -> dict[str, np.ndarray]:
    """safetensors reads that type only through ml_dtypes, whose import takes a second."""
    content = np.asarray(np.memmap(file, mode="r"))
    start = 8 + int(content[:8].view("<u8")[0])
    return {
        name: content[start:][slice(*about["data_offsets"])].view("<u2").reshape(about["shape"])
        for name, about in json.loads(content[8:start].tobytes()).items()
        if name != "__metadata__" and about["dtype"] == "BF16"
    }


def _widened(bits: np.ndarray) -> np.ndarray:
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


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
