"""All that a trainer's next step depends on: weights, dropout's seeds, the optimizer's moments."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np

from kerascap.errors import InputError
from kerascap.formats.arrays import read_arrays, write_arrays
from kerascap.training.trainer import Trainer


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    write_arrays(path, {name: np.asarray(v.numpy()) for name, v in _variables(trainer).items()})


def restore_checkpoint(trainer: Trainer, path: Path) -> None:
    with reading_checkpoint(path):
        arrays = read_arrays(path)
        for name, variable in _variables(trainer).items():
            variable.assign(arrays[name])


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, FileNotFoundError) as error:
        raise InputError(
            f"The checkpoint {path} is damaged, or its network has changed ({error}). Restore it, "
            f"or start a new run from this one's best model with --init {path.parents[1]}."
        ) from error


def _variables(trainer: Trainer) -> dict[str, keras.Variable]:
    return {str(n): v for n, v in enumerate([*trainer.variables, *trainer.optimizer.variables])}
