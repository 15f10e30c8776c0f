"""Named arrays in a safetensors file that holds their checksum."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    path.write_bytes(safetensors.numpy.save(dict(arrays), {"sha256": _checksum(arrays)}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """A ValueError if the file is damaged. The first release stored no checksum."""
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            stored = (file.metadata() or {}).get("sha256")
    except SafetensorError as error:
        raise ValueError(str(error)) from error
    if stored not in (None, _checksum(arrays)):
        raise ValueError("its numbers are not as they were saved")
    return arrays


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
