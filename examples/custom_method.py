"""A method of your own: each sample's advantage is its rank among its image's samples.

cd examples
kerascap train demo --method custom_method:RankTrainer --out runs/rank
python -c "import kerascap.training as t; t.check_method('custom_method:RankTrainer')"
"""

import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.training import PolicyTrainer


class RankTrainer(PolicyTrainer):
    defaults = {"samples": 8}

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        samples = self.sample(batch.features)  # [images, samples, time]
        rewards = self.caption_rewards(samples, batch)  # [images, samples]
        wins = tf.sign(rewards[:, :, None] - rewards[:, None, :])
        advantages = tf.reduce_mean(wins, axis=2, keepdims=True)
        with tf.GradientTape() as tape:
            loss, log_probs = self.policy_loss(batch, samples, advantages)
        self.descend(tape, loss)
        return self.log_policy(samples, log_probs, rewards, 0.0, advantages)
