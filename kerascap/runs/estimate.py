"""How long a run will take, from operations and speed."""

import time
from collections.abc import Sequence
from statistics import fmean

import tensorflow as tf

from kerascap._support.console import duration, say
from kerascap.data import Example
from kerascap.encoders.presets import FLOAT32, INT8
from kerascap.features.extraction import count_uncached
from kerascap.features.siglip import SiglipInput
from kerascap.formats.model_folder import ModelFolder
from kerascap.formats.search import Search
from kerascap.runs.plan import Plan, TrainerPlan
from kerascap.runs.run_folder import Run
from kerascap.text import Vocabulary

# Measured on a CPU, in forward passes at the rate of one large matrix product.
_ENCODED = {FLOAT32: 1.5, INT8: 0.8}
_FORCED = 1.3
_LEARNT = 2.6
_SEARCHED = 3.0
_BEAMED = 2.0  # a hypothesis
_TRACED = {False: 1e12, True: 6e12}  # for each stage, by whether the decoder is pretrained
_SAMPLED_CAPTIONS = 200
_USUAL_SHARE = 0.6  # of the maximum length, where no captions say


def say_estimate(
    plan: Plan,
    run: Run,
    vocabulary: Vocabulary,
    splits: tuple[Sequence[Example], Sequence[Example]],
    encodes: bool,
) -> None:
    """`splits` are the training and validation images. Unless it `encodes`, features are given."""
    (train, val), base = splits, plan.model.base
    terms = [term for term, _ in plan.reward if plan.is_rewarded]
    reward = _FORCED * sum(getattr(term, "operations", 0) for term in terms)
    cost, uncached, encoding = base.operations(len(vocabulary)), 0, 0.0
    for examples, kind in (
        [(train, plan.precision), (val, FLOAT32)] if encodes and cost.image else []
    ):
        paths = [example.path for example in examples]
        count = count_uncached(paths, base.name, base.weights, base.grid, kind)
        uncached, encoding = uncached + count, encoding + count * _ENCODED[kind] * cost.image
    captions = [caption for example in train for caption in example.captions]
    some = captions[:: len(captions) // _SAMPLED_CAPTIONS + 1]
    lengths = [len(vocabulary.encode(text)) + 1 for text in some]
    caption = cost.token * fmean(lengths or [_USUAL_SHARE * plan.model.search.max_length])
    beam = plan.model.search.beam
    beam = Search.beam if beam == 1 and plan.model.choose_search else beam
    searched = len(val) * (_FORCED * cost.prefix + _BEAMED * beam * caption)
    validation = len(val) * (_FORCED * cost.prefix + _SEARCHED * caption) + searched * (beam > 1)
    validation = validation if captions else searched
    judging = len(val) * (reward + _FORCED * (cost.prefix + caption)) if plan.judge else 0

    def left(stage: TrainerPlan, per_epoch: float, images: int = len(train)) -> float:
        name = stage.schedule.stage
        if name in run.state.stages_done:
            return 0
        epochs = stage.schedule.epochs - len(run.state.records(name))
        return epochs * (images * _FORCED * cost.prefix + per_epoch)

    samples = len(train) * plan.rl.options["samples"]
    sampled, drawn = samples * caption, samples * (caption * _SEARCHED + reward)
    anchor = sampled * _FORCED if plan.rl.options.get("kl_weight") else 0
    forced = len(captions) * _LEARNT * caption
    replay = _FORCED * cost.prefix + (_SEARCHED + _FORCED + _LEARNT) * caption
    replayed = len(train) * replay * ("replay_weight" in plan.xe.options)
    updates = plan.rl.method.updates_per_step
    updates = plan.rl.options.get("updates", updates) if updates > 1 else updates
    mixed_in = forced if plan.rl.options["xe_weight"] else 0
    an_update = sampled * _LEARNT + mixed_in
    starts = isinstance(plan.model.start, ModelFolder) and "start" not in run.state.stages_done
    parts = {
        f"encoding {uncached:,} images": encoding,
        "SigLIP's vectors": _siglip(plan, train, plan.precision) + _siglip(plan, val, FLOAT32),
        "validating the start": starts * validation,
        "XE": left(plan.xe, forced + replayed + validation, sum(bool(e.captions) for e in train)),
        "the value network": left(plan.value, drawn),
        "RL": left(plan.rl, drawn + anchor + updates * an_update + validation + judging),
        "building graphs": _TRACED[base.is_pretrained] * (1 + len(plan.stages)),
    }
    rate = _operations_a_second()
    shares = ", ".join(f"{name} {duration(work / rate)}" for name, work in parts.items() if work)
    say(f"This should take about {duration(sum(parts.values()) / rate)}: {shares}.")


def _siglip(plan: Plan, examples: Sequence[Example], precision: str) -> float:
    """All inputs that need those vectors share them."""
    need = next((need for need in plan.needs if isinstance(need, SiglipInput)), None)
    paths = [example.path for example in examples]
    return _ENCODED[precision] * need.uncached_operations(paths, precision) if need else 0


def _operations_a_second(size: int = 1024) -> float:
    matrix, seconds = tf.ones([size, size]), []
    for _ in range(8):
        started = time.perf_counter()
        float(tf.matmul(matrix, matrix)[0, 0])
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)
