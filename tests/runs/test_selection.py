"""Which epoch's model a run keeps."""

import numpy as np

from kerascap.runs.run_folder import RunState
from kerascap.runs.selection import select


def choices(*epochs, images=50):
    """Each epoch is a stage and its mean CIDEr. The images' differences have an error of 0.06."""
    state, random, found = RunState(files={"start": "kept"}), np.random.default_rng(0), []
    for stage, cider in epochs:
        number = len(state.records(stage)) + (stage != "start")
        state.history.append({"stage": stage, "epoch": number, "val_cider": cider})
        noise = random.normal(0, 0.3, images)
        found.append(select(state, list(cider + noise - noise.mean()), judged=False))
    return found, state


def test_a_run_from_nothing_keeps_its_highest_score():
    found, _ = choices(("xe", 0.5), ("xe", 0.48), ("xe", 0.47), ("rl", 0.5))
    assert found == [("best", 0), (None, 1), (None, 2), ("best", 1)]


def test_fine_tuning_keeps_a_later_epoch_unless_it_is_clearly_worse():
    found, state = choices(("start", 0.1), ("xe", 0.5), ("xe", 0.48), ("xe", 0.2))
    assert found[1:] == [("best", 0), ("best", 0), (None, 2)] and state.xe_epoch == 2


def test_small_falls_do_not_add_up():
    _, state = choices(("start", 0.1), *[("xe", 0.9 - n / 20) for n in range(8)])
    assert state.best["val_cider"] >= 0.8


def test_rl_goes_on_from_xe_though_the_start_is_better():
    found, state = choices(("start", 0.6), ("xe", 0.5), ("xe", 0.59), ("rl", 0.58))
    assert [role for role, _ in found] == ["best", "xe_best", "xe_best", None]
    assert state.best["stage"] == "start" and state.xe_epoch == 2


def test_a_resumed_run_that_never_kept_its_start_apart_keeps_its_best():
    start, xe = ({"stage": s, "epoch": 1, "val_cider": c} for s, c in (("start", 0.6), ("xe", 0.2)))
    state = RunState(history=[start, xe], best=start)
    assert select(state, [0.2] * 5, judged=False)[0] == "xe_best" and state.best == start
