"""REINFORCE (Williams 1992)."""

from typing import Any

import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.rewards import Reward
from kerascap.training.replicas import batch_sum
from kerascap.training.rollouts import PolicyTrainer, on_policy
from kerascap.training.trainer import Logs

_DECAY = 0.95


class ReinforceTrainer(PolicyTrainer):
    """A_t = (the reward from step t on) - b.

    Args:
        baseline: `moving-average`, of that return over the words of earlier batches, or `none`.
    """

    baseline_choices = ("moving-average", "none")

    def __init__(
        self,
        decoder: Decoder,
        reward: Reward,
        baseline: str = baseline_choices[0],
        **options: Any,
    ) -> None:
        super().__init__(decoder, reward, **options)
        self.check_baseline(baseline, self.samples)
        self.baseline = baseline
        # Decaying sums of returns and of words: their ratio needs no warming up.
        self.sums = self.add_weight(
            (2,),
            "zeros",
            trainable=False,
            aggregation="only_first_replica",
            name="sums",
            autocast=False,
        )

    @on_policy
    def train_step(self, batch: Batch) -> Logs:
        samples = self.sample(batch.features)
        returns = tf.cumsum(self.step_rewards(samples, batch), axis=2, reverse=True)
        baseline = tf.math.divide_no_nan(self.sums[0], self.sums[1])
        advantages = returns - baseline
        with tf.GradientTape() as tape:
            loss, log_probs = self.policy_loss(batch, samples, advantages)
        self.descend(tape, loss)
        # After its use, or b would depend on the samples.
        if self.learning and self.baseline == "moving-average":
            latest = tf.stack([batch_sum(returns), batch_sum(batch.caption_mask(samples))])
            self.sums.assign(_DECAY * self.sums + latest)
        return self.log_policy(samples, log_probs, returns[:, :, 0], baseline, advantages)
