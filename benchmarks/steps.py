"""The time of each kind of training step, and its share of the machine's arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.timing import best_rate, matmul_rate, race
from benchmarks.tutorial import tutorial_steps
from benchmarks.workload import Workload
from kerascap.critics import ValueNetwork
from kerascap.decoders import MergeDecoder
from kerascap.features.batches import Batch
from kerascap.layers import onednn
from kerascap.layers.network import ImageTextNetwork
from kerascap.layers.precision import wants_bfloat16
from kerascap.search import greedy_search
from kerascap.training import ActorCriticTrainer, FusedAdam, SCSTTrainer, XETrainer
from kerascap.training.trainer import Trainer


def over_batches(work: Workload, function: Callable[[Batch], Any]) -> Callable[[], object]:
    graph = tf.function(function, [work.stream.element_spec], autograph=False)
    return lambda: [graph(batch) for batch in work.batches]


def stepping(work: Workload, trainer: Trainer) -> Callable[[], object]:
    trainer.compile(FusedAdam(1e-9))  # the whole update, but the model stays as it is
    return over_batches(work, trainer.train_step)


def forward_flops(network: ImageTextNetwork, images: int, positions: float) -> float:
    """Two for each weight of a matrix product, each time that it is used."""
    locations = getattr(network, "locations", 0)
    uses = dict.fromkeys(("image", "start", "whole"), images)
    uses |= dict.fromkeys(("cell", "place"), images * locations)
    flops = 4.0 * positions * locations * network.query_layer.units if locations else 0.0
    for name, weight in network.named_weights().items():
        layer, _, kind = name.partition("/")
        if "kernel" in kind:
            rows, columns = weight.shape
            once = getattr(network.get_layer(layer), "image_width", 0) * (kind == "kernel")
            flops += 2 * columns * (once * images + (rows - once) * uses.get(layer, positions))
    return flops


def step_flops(work: Workload, trainer: Trainer) -> float:
    """A gradient costs two forward passes, and the sampling that it replays one more."""
    decoder = trainer.decoder

    def forward(network: ImageTextNetwork, captions: Callable[[Batch], tf.Tensor]) -> float:
        counts = [len(decoder.teacher_force(b.features, captions(b))[0]) for b in work.batches]
        return forward_flops(network, len(work.batches[0].features), float(np.mean(counts)))

    def greedy(batch: Batch) -> tf.Tensor:
        step, state = decoder.start(batch.features)
        return greedy_search(step, state, 20)[:, None]

    if isinstance(trainer, XETrainer):
        return 3 * forward(decoder, lambda batch: batch.references)
    networks = [decoder, trainer.value] if trainer.needs_value else [decoder]
    flops = sum(3 * forward(one, lambda b: trainer.sample(b.features)) for one in networks)
    if getattr(trainer, "baseline", None) == "greedy":
        flops += forward(decoder, greedy)
    return flops


def bfloat16_rate(size: int = 2048) -> float:
    """oneDNN's best, in FLOP/s."""
    square = tf.function(lambda x: onednn.product(x, x, False, True), autograph=False)
    matrix = tf.ones([size, size], onednn.BFLOAT16)
    return best_rate(lambda: square(matrix), size)


def run(work: Workload, rounds: int) -> dict[str, Any]:
    policy, size, shape = work.decoder, work.decoder.vocabulary_size, work.decoder.feature_shape
    merge, value, grid = MergeDecoder(size, shape), ValueNetwork(size, shape), work.for_attention()
    smoothing = grid.decoder.defaults["label_smoothing"]
    steps = {
        "merge, XE": (work, XETrainer(merge)),
        "policy, XE": (work, XETrainer(policy)),
        "policy, SCST leave-one-out": (work, SCSTTrainer(policy, work.reward)),
        "policy, SCST greedy": (work, SCSTTrainer(policy, work.reward, "greedy")),
        "policy, actor-critic": (work, ActorCriticTrainer(policy, value, work.reward)),
        "attention, XE": (grid, XETrainer(grid.decoder, smoothing)),
        "attention, SCST leave-one-out": (grid, SCSTTrainer(grid.decoder, work.reward)),
    }
    contenders = {name: stepping(*step) for name, step in steps.items()}
    needed = [step_flops(*step) for step in steps.values()]
    rate, times = bfloat16_rate() if wants_bfloat16() else matmul_rate(), race(contenders, rounds)
    results: dict[str, Any] = {
        "matmul GFLOP/s": rate / 1e9,
        "policy weights": policy.count_params(),
    }
    for (name, total), arithmetic in zip(times.items(), needed, strict=True):
        step = total / len(work.batches)
        results[name] = {"ms": step * 1e3, "share of matmul rate": arithmetic / step / rate}
    tutorial = race({"": tutorial_steps(work.batches[:1], size)}, rounds=2)[""]
    results["merge, one row a prefix"] = {"ms": tutorial * 1e3}
    return results
