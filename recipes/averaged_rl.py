"""Short RL runs from one start, whose model is the mean of their later checkpoints.

python -m recipes.averaged_rl OUT SETTINGS...

Each settings file gives a run of one epoch, in the folder OUT-NAME. A short run at a high rate
wanders, and a mean of checkpoints (Izmailov et al. 2018) keeps their gain with less of their noise.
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
LATER = 5 / 8  # the share of a run's checkpoints that count


class Checkpoints(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.weights: list[list[np.ndarray]] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if (batch + 1) % EVERY == 0:
            self.weights.append(self.model.decoder.get_weights())

    def later(self) -> list[list[np.ndarray]]:
        return self.weights[-int(len(self.weights) * LATER) :]


@click.command(help=__doc__)
@click.argument("out", type=Path)
@click.argument("settings", type=Path, nargs=-1, required=True)
def main(out: Path, settings: tuple[Path, ...]) -> None:
    kept = []
    for file in settings:
        checkpoints = Checkpoints()
        run = train(read_settings(file), f"{out}-{file.stem}", callbacks=[checkpoints])
        kept += checkpoints.later()
    model = Captioner.load(run.path("last"))
    model.decoder.set_weights([np.mean(same, axis=0) for same in zip(*kept, strict=True)])
    replace(model, calibration=None).save(out)


if __name__ == "__main__":
    main()
