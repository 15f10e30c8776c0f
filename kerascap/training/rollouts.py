"""What the trainers that learn from sampled captions share."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.formats.search import Search
from kerascap.layers.tokens import caption_mask, caption_weights
from kerascap.rewards.reward import Reward, per_step, present
from kerascap.runs.settings import SAMPLES
from kerascap.search import sample_captions
from kerascap.training.losses import cross_entropy_loss, policy_gradient_loss
from kerascap.training.replicas import batch_noise, batch_sum
from kerascap.training.trainer import Logs, Trainer


class RolloutTrainer(Trainer):
    """Samples captions from `decoder` and scores them with `reward`.

    Dropout is off for sampling and for scoring the samples: the gradient is only right if the
    distribution that scores a caption is the one that drew it.

    Args:
        samples: captions drawn for each image.
        max_length: tokens after which a sample is cut.
        seed: with the optimizer's step count, it fixes the samples.
    """

    def __init__(
        self,
        logged: Sequence[str],
        decoder: Decoder,
        reward: Reward,
        samples: int = SAMPLES,
        max_length: int = Search.max_length,
        seed: int = 0,
    ) -> None:
        super().__init__(logged)
        self.decoder = decoder
        self.reward = reward
        self.samples, self.max_length, self.seed = samples, max_length, seed

    def sample(self, features: tf.Tensor) -> tf.Tensor:
        """int32 [images, samples, time]."""
        seed = tf.stack([tf.cast(n, tf.int64) for n in (self.seed, self.optimizer.iterations)])
        noise = batch_noise(tf.shape(features)[0], [self.samples, self.max_length], seed)
        return sample_captions(*self.decoder.start(features), noise)

    def step_rewards(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        """[images, samples, time]."""
        return per_step(self.reward(samples, batch), samples)

    def caption_rewards(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        """[images, samples]."""
        return tf.reduce_sum(self.step_rewards(samples, batch), axis=2)

    def caption_mean(self, losses: tf.Tensor) -> tf.Tensor:
        """This replica's share of the mean of `losses` [images, samples] over the whole batch."""
        return tf.reduce_sum(losses) / batch_sum(tf.size(losses))


class PolicyTrainer(RolloutTrainer):
    """A policy-gradient method. Each one differs only in its advantages.

    Args:
        xe_weight: adds that many times the references' cross-entropy per caption to the loss.
        options: as for `RolloutTrainer`.
    """

    def __init__(
        self, decoder: Decoder, reward: Reward, xe_weight: float = 0.0, **options: Any
    ) -> None:
        logged = ["loss", "reward", "baseline", "advantage", "entropy", "length"]
        super().__init__(logged, decoder, reward, **options)
        self.xe_weight = xe_weight

    def learners(self) -> list[Any]:
        return self.decoder.trainable_weights

    def policy_loss(
        self, batch: Batch, samples: tf.Tensor, advantages: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss to descend, and the samples' log-probabilities [images, samples, time]."""
        log_probs = self.decoder.log_probs(batch.features, samples)
        loss = self.caption_mean(policy_gradient_loss(log_probs, advantages, caption_mask(samples)))
        if self.xe_weight:
            targets = self.decoder.log_probs(batch.features, batch.references, training=True)
            total = tf.reduce_sum(cross_entropy_loss(targets))
            loss += self.xe_weight * total / batch_sum(present(batch.references))
        return loss, log_probs

    def log_policy(
        self,
        samples: tf.Tensor,
        log_probs: tf.Tensor,
        rewards: tf.Tensor,
        baselines: tf.Tensor,
        advantages: tf.Tensor,
        **others: Any,
    ) -> Logs:
        """rewards: [images, samples]. baselines and advantages: anything that spans `samples`."""
        words = caption_weights(samples)
        return self.log(
            loss=policy_gradient_loss(log_probs, advantages, caption_mask(samples)),
            reward=rewards,
            baseline=(baselines * words, words),
            advantage=(advantages * words, words),
            entropy=(-log_probs, words),  # of the words drawn, so an unbiased estimate
            length=tf.reduce_sum(words, axis=2),
            **others,
        )
