"""What a run gained over the model that it started from, or RL over cross-entropy."""

import numpy as np

from kerascap._support.console import say
from kerascap.metrics.bootstrap import mean_estimate, paired_differences
from kerascap.metrics.protocols import Bootstrap
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.run_folder import RunState


def say_gain(state: RunState) -> None:
    before, after = (state.val_ciders.get(role) for role in ("start", "best"))
    first = "start" if state.records("start") else "xe"
    if not (before and after) or state.best["stage"] == first:
        return
    what = "The run changed its start's" if first == "start" else "RL changed XE's"
    if len(before) < ENOUGH_IMAGES:
        say("There are too few validation images to measure a gain. Read some captions.")
        return
    estimates = (mean_estimate([np.array(scores)], Bootstrap()) for scores in (before, after))
    gain = paired_differences(["cider"], *estimates)["cider"]
    low, high = gain["interval"]
    say(
        f"{what} val CIDEr by {gain['difference']:+.3f} (95% interval {low:+.3f} to {high:+.3f}), "
        f"from {gain['a']:.3f} to {gain['b']:.3f}."
    )
