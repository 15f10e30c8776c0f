"""Advantage actor-critic (Ren et al. 2017)."""

from typing import Any

import keras
import tensorflow as tf

from kerascap.critics import ValueNetwork
from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.rewards import Reward
from kerascap.training.losses import value_loss
from kerascap.training.rollouts import PolicyTrainer, on_policy
from kerascap.training.trainer import Logs
from kerascap.training.value import ExplainedVariance, state_mask


class ActorCriticTrainer(PolicyTrainer):
    """A_t = R - v(s_t), while v goes on learning. Fit `value` first, with `ValueTrainer`."""

    defaults = {"value_epochs": 2}
    needs_value = True

    def __init__(self, decoder: Decoder, value: ValueNetwork, reward: Reward, **options: Any):
        super().__init__(decoder, reward, **options)
        self.value, value.special = value, decoder.special
        self.trackers += [keras.metrics.Mean(name="value_loss"), ExplainedVariance()]

    def learners(self) -> list[keras.Variable]:
        return self.decoder.trainable_weights + self.value.trainable_weights

    @on_policy
    def train_step(self, batch: Batch) -> Logs:
        samples = self.sample(batch.features)
        rewards, states = self.caption_rewards(samples, batch), state_mask(samples, self.special)
        with tf.GradientTape() as tape:
            values = self.value(batch.features, samples)  # no dropout: it would add variance
            baselines = values[:, :, :-1]  # v(s_t), before word t is drawn
            advantages = rewards[..., None] - baselines
            loss, log_probs = self.policy_loss(batch, samples, advantages)
            value_losses = value_loss(values, rewards, states)
            loss += self.caption_mean(value_losses)
        self.descend(tape, loss)
        critic = {"value_loss": value_losses, "explained_variance": (values, rewards, states)}
        return self.log_policy(samples, log_probs, rewards, baselines, advantages, **critic)
