"""The in-graph CIDEr-D reward's time, and its share of a step."""

import tensorflow as tf

from benchmarks.steps import stepping
from benchmarks.timing import race
from benchmarks.workload import Workload
from kerascap.training import SCSTTrainer


def run(work: Workload, rounds: int) -> dict[str, float]:
    trainer = SCSTTrainer(work.decoder, work.reward)
    step = stepping(work, trainer)
    pairs = [(trainer.sample(batch.features), batch) for batch in work.batches]
    signature = [tf.TensorSpec([None] * 3, tf.int32), work.stream.element_spec]
    reward = tf.function(work.reward, signature, autograph=False).get_concrete_function()
    times = race({"reward": lambda: [reward(*pair) for pair in pairs], "step": step}, rounds)
    return {
        "ms a batch": times["reward"] / len(pairs) * 1e3,
        "share of an SCST step": times["reward"] / times["step"],
    }
