"""REINFORCE (Williams 1992)."""

from typing import Any

import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.layers.tokens import caption_weights
from kerascap.rewards import Reward
from kerascap.runs.settings import BASELINES, check_baseline
from kerascap.training.replicas import batch_sum
from kerascap.training.rollouts import PolicyTrainer
from kerascap.training.trainer import Logs

_DECAY = 0.95


class ReinforceTrainer(PolicyTrainer):
    """A_t = (the reward from step t on) - b.

    Args:
        baseline: `moving-average`, of that return over the words of earlier batches, or `none`.
    """

    def __init__(
        self,
        decoder: Decoder,
        reward: Reward,
        baseline: str = BASELINES["reinforce"][0],
        **options: Any,
    ) -> None:
        super().__init__(decoder, reward, **options)
        check_baseline("reinforce", baseline, self.samples)
        self.baseline = baseline
        # Decaying sums of returns and of words: their ratio needs no warming up.
        self.sums = self.add_weight(
            (2,), "zeros", trainable=False, aggregation="only_first_replica", name="sums"
        )

    def train_step(self, batch: Batch) -> Logs:
        samples = self.sample(batch.features)
        returns = tf.cumsum(self.step_rewards(samples, batch), axis=2, reverse=True)
        baseline = tf.math.divide_no_nan(self.sums[0], self.sums[1])
        advantages = returns - baseline
        with tf.GradientTape() as tape:
            loss, log_probs = self.policy_loss(batch, samples, advantages)
        self.descend(tape, loss)
        if self.baseline == "moving-average":  # after use, or b would depend on the samples
            latest = tf.stack([batch_sum(returns), batch_sum(caption_weights(samples))])
            self.sums.assign(_DECAY * self.sums + latest)
        return self.log_policy(samples, log_probs, returns[:, :, 0], baseline, advantages)
