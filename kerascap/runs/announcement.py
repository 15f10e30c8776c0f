"""What a run says before its long part: its data, its plan, and its time."""

from kerascap._support.console import say, warn
from kerascap._support.parts import DECODERS, METHODS
from kerascap.runs.defaults import DEFAULTS
from kerascap.runs.estimate import say_estimate
from kerascap.runs.feature_source import Splits
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.plan import Plan, TrainerPlan
from kerascap.runs.resolving import Facts
from kerascap.runs.run_folder import Run
from kerascap.text import Vocabulary

_STAGES = {"xe": "cross-entropy", "embedding": "the joint embedding", "value": "the value network"}
_SMALL_SET = 2000  # photos


def announce(plan: Plan, facts: Facts, run: Run, vocabulary: Vocabulary, splits: Splits) -> None:
    (train, val), model = splits, plan.model
    decoder = DECODERS.name_of(model.decoder)
    bare = sum(not example.captions for example in train)
    of_which = f" ({bare:,} without captions)" * (0 < bare < len(train))
    say(
        f"{len(train):,} training{of_which} and {len(val):,} validation images, "
        f"{len(vocabulary):,} tokens; {decoder} on {model.base.name}, in {run.folder}"
    )
    is_usual = (decoder, model.base.name) == (DEFAULTS["decoder"], DEFAULTS["encoder"])
    if is_usual and not (facts.init or run.state.has_learnt) and len(train) < _SMALL_SET:
        say("--init general-small usually gives better captions on a set of this size.")
    if facts.distance:
        say(f"The start's loss on these captions is {facts.distance.loss} a word.")
        if facts.distance.of_words == 1 and model.base.is_pretrained:
            say("In German and Chinese, --init general-small has done better on a few photos.")
    if len(val) < ENOUGH_IMAGES and model.keeps_trained:
        say(
            f"There are too few validation images ({len(val)}) to choose a model by, so the run "
            "takes the recipe that is safe without them, and keeps its last epoch."
        )
    elif len(val) < ENOUGH_IMAGES:
        warn(
            f"the validation split has only {len(val)} images, so its score is noisy, and so "
            "is the choice of the best checkpoint. No stage will stop early."
        )
    say(f"The plan: {', then '.join(map(_told, plan.stages))}.")
    say_estimate(plan, run, vocabulary, splits, encodes=not model.feature_file)


def _told(stage: TrainerPlan) -> str:
    epochs = stage.schedule.epochs
    what = _STAGES.get(stage.schedule.stage) or METHODS.name_of(stage.method)
    replay = " with replay of what the start knows" * ("replay_weight" in stage.options)
    return f"{epochs} epoch{'s' * (epochs > 1)} of {what}{replay}"
