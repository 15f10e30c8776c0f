"""The time of each kind of training step, and its share of the machine's arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.timing import matmul_rate, race
from benchmarks.tutorial import tutorial_steps
from benchmarks.workload import Workload
from kerascap.critics import ValueNetwork
from kerascap.decoders import MergeDecoder
from kerascap.features.batches import Batch
from kerascap.layers.network import ImageTextNetwork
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
    flops = 0.0
    for name, weight in network.named_weights().items():
        layer, _, kind = name.partition("/")
        if "kernel" in kind:
            size = float(np.prod(weight.shape))
            once = size if layer in ("image", "start") else 0.0
            if name == "joint/kernel":
                once = network.joint_lstm.image_width * weight.shape[1]
            flops += 2 * (once * images + (size - once) * positions)
    return flops


def run(work: Workload, rounds: int) -> dict[str, Any]:
    policy, size, shape = work.decoder, work.decoder.vocabulary_size, work.decoder.feature_shape
    merge, value = MergeDecoder(size, shape), ValueNetwork(size, shape)
    scst = SCSTTrainer(policy, work.reward)
    contenders = {
        "merge, XE": stepping(work, XETrainer(merge)),
        "policy, XE": stepping(work, XETrainer(policy)),
        "policy, SCST leave-one-out": stepping(work, scst),
        "policy, SCST greedy": stepping(work, SCSTTrainer(policy, work.reward, "greedy")),
        "policy, actor-critic": stepping(work, ActorCriticTrainer(policy, value, work.reward)),
    }

    def flops(network: ImageTextNetwork, captions: Callable[[Batch], tf.Tensor]) -> float:
        counts = [len(policy.teacher_force(b.features, captions(b))[0]) for b in work.batches]
        return forward_flops(network, len(work.batches[0].features), float(np.mean(counts)))

    def sampled(batch: Batch) -> tf.Tensor:
        return scst.sample(batch.features)

    # A gradient costs two forward passes, and sampling, which it replays, one more.
    reinforced = 3 * flops(policy, sampled)
    needed = [
        3 * flops(merge, lambda batch: batch.references),
        3 * flops(policy, lambda batch: batch.references),
        reinforced,
        reinforced + flops(policy, lambda b: greedy_search(*policy.start(b.features), 20)[:, None]),
        reinforced + 3 * flops(value, sampled),
    ]
    rate, times = matmul_rate(), race(contenders, rounds)
    results: dict[str, Any] = {"NumPy GFLOP/s": rate / 1e9, "policy weights": policy.count_params()}
    for (name, total), arithmetic in zip(times.items(), needed, strict=True):
        step = total / len(work.batches)
        results[name] = {"ms": step * 1e3, "share of matmul rate": arithmetic / step / rate}
    tutorial = race({"": tutorial_steps(work.batches[:1], size)}, rounds=2)[""]
    results["merge, one row a prefix"] = {"ms": tutorial * 1e3}
    return results
