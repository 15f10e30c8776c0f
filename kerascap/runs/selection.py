"""Which epoch's model a run keeps, and when a stage has stopped gaining."""

import numpy as np

from kerascap.runs.evidence import is_clear_gain
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.run_folder import RunState, deciding_score


def select(state: RunState, ciders: list[float], judged: bool) -> tuple[str | None, int]:
    """The role that the latest epoch's model takes, and for how many epochs none has gained.

    `ciders` are its validation images'. `judged` is whether its score holds more than those.
    """
    record, xe = state.history[-1], state.records("xe")
    stage, score, starts = record["stage"], deciding_score(record), state.records("start")
    # XE may well fall below the start before it, or RL after it, rises above.
    rivals = [r for r in state.validated if r["stage"] != "start"] if xe else state.validated
    scores = list(map(deciding_score, rivals))
    stale = min(len(scores) - 1 - int(np.argmax(scores)), record["epoch"])
    level = score >= max(scores)  # a tie goes to the later epoch
    if starts and xe and not judged:
        # In a short schedule, later epochs are better far more often than a few images can show.
        if level:
            state.val_ciders["top"] = ciders
        elif top := state.val_ciders.get("top"):
            level = not is_clear_gain(np.subtract(top, ciders))
            stale *= not level
    beats_start = bool(starts and xe) and score >= deciding_score(starts[0])
    # A run that has measured its start but not kept it has chosen its last epoch.
    keeps_last = "start" in state.val_ciders and "start" not in state.files and bool(starts)
    keeps_last = keeps_last and stage == "xe" and len(ciders) < ENOUGH_IMAGES
    if score >= deciding_score(state.best) or (level and beats_start) or keeps_last:
        state.best, state.val_ciders["best"] = record, ciders
        if stage == ("start" if starts else "xe"):
            state.val_ciders["start"] = ciders
        if stage == "xe":
            state.xe_epoch = record["epoch"]
            state.files.pop("xe_best", None)
        return "best", stale
    if stage == "xe" and level and state.best["stage"] == "start":
        state.xe_epoch = record["epoch"]
        return "xe_best", stale
    return None, stale
