"""One epoch of RL, whose model is the mean of its checkpoints.

python -m recipes.averaged_rl SETTINGS OUT

SETTINGS is a settings file. A short run at a high rate wanders, and the mean of its second half's
checkpoints (Izmailov et al. 2018) has most of their gain with less of their noise. The run's own
folder is OUT-run.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import keras
import numpy as np

from kerascap import Captioner, train
from kerascap.runs.settings_file import read_settings

EVERY = 15  # steps


class Checkpoints(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.weights: list[list[np.ndarray]] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if (batch + 1) % EVERY == 0:
            self.weights.append(self.model.decoder.get_weights())

    def mean(self) -> list[np.ndarray]:
        later = self.weights[(len(self.weights) - 1) // 2 :]
        return [np.mean(same, axis=0) for same in zip(*later, strict=True)]


@click.command(help=__doc__)
@click.argument("settings", type=Path)
@click.argument("out", type=Path)
def main(settings: Path, out: Path) -> None:
    checkpoints = Checkpoints()
    run = train(read_settings(settings), f"{out}-run", callbacks=[checkpoints])
    model = Captioner.load(run.path("last"))
    model.decoder.set_weights(checkpoints.mean())
    replace(model, calibration=None).save(out)


if __name__ == "__main__":
    main()
