"""What the trainers that learn from sampled captions share."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

import keras
import tensorflow as tf

from kerascap._support.context import set_to
from kerascap.decoders import Decoder
from kerascap.errors import InputError
from kerascap.features.batches import Batch
from kerascap.formats.search import Search
from kerascap.layers.activations import Activations
from kerascap.layers.inputs import split_inputs
from kerascap.layers.replay import blank_activations, replayed_log_probs
from kerascap.layers.tokens import caption_weights, present
from kerascap.rewards.reward import Reward, per_step
from kerascap.search import sample_captions
from kerascap.training.losses import cross_entropy_loss, leave_one_out, policy_gradient_loss
from kerascap.training.replicas import batch_noise, batch_sum
from kerascap.training.trainer import Logs, Trainer

Step = TypeVar("Step", bound=Callable[..., Logs])

# The features, samples and activations of each roll-out of the `on_policy` step under way.
_ROLLOUTS: ContextVar[list[tuple[tf.Tensor, tf.Tensor, Activations]] | None]
_ROLLOUTS = ContextVar("rollouts", default=None)


def on_policy(step: Step) -> Step:
    """For a `train_step` that changes weights only through `descend`.

    Its first gradient then reuses the roll-out's activations, which spares most of a forward pass.
    A subclass, which may change what the step calls, does not inherit that.
    """

    @wraps(step)
    def reusing(self: Trainer, batch: Batch) -> Logs:
        declared = hasattr(vars(type(self)).get("train_step"), "on_policy")
        with set_to(_ROLLOUTS, [] if declared else None):
            return step(self, batch)

    reusing.on_policy = True  # type: ignore[attr-defined]
    return cast(Step, reusing)


def check_range(
    options: Mapping[str, Any], name: str, least: float, most: float, whole: bool = False
) -> None:
    value: Any = options.get(name, least)
    if not (isinstance(value, int if whole else int | float) and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least} to {most}, not {value!r}.")


class RolloutTrainer(Trainer):
    """Samples captions from `decoder` and scores them with `reward`.

    Dropout is off for sampling and for scoring the samples: the gradient is only right if the
    distribution that scores a caption is the one that drew it.

    Args:
        samples: captions drawn for each image.
        max_length: tokens after which a sample is cut.
        seed: with the optimizer's step count, it fixes the samples.
        temperature: divides the logits, for sampling and for scoring alike. Below 1, the samples
            are nearer to the captions that a search gives.
    """

    def __init__(
        self,
        logged: Sequence[str],
        decoder: Decoder,
        reward: Reward,
        samples: int = 5,
        max_length: int = Search.max_length,
        seed: int = 0,
        temperature: float = 1.0,
    ) -> None:
        super().__init__(logged)
        if not (isinstance(temperature, int | float) and 0 < temperature <= 10):
            raise InputError(f"temperature must be above 0 and at most 10, not {temperature!r}.")
        self._sampling_temperature = temperature
        self.decoder = decoder
        self.reward = reward
        self.samples, self.max_length, self.seed = samples, max_length, seed

    def sample(self, features: tf.Tensor) -> tf.Tensor:
        """int32 [images, samples, time]."""
        count = self.optimizer.iterations if self.learning else -1  # each evaluation draws alike
        seed = tf.stack([tf.cast(n, tf.int64) for n in (self.seed, count)])
        images = tf.shape(split_inputs(features)[0])[0]
        noise = batch_noise(images, [self.samples, self.max_length], seed)
        rollouts = _ROLLOUTS.get()
        kept = {} if rollouts is None else blank_activations(self.decoder)
        step, state = self.decoder.start(features)
        samples = sample_captions(step, state, noise, self._sampling_temperature, kept)
        if rollouts is not None and kept:
            rollouts.append((features, samples, kept))
        return samples

    def sample_log_probs(self, features: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        """[images, samples, time], under the distribution that `sample` draws from."""
        for rollout in _ROLLOUTS.get() or []:
            if rollout[0] is features and rollout[1] is samples:
                return replayed_log_probs(self.decoder, *rollout, self._sampling_temperature)
        return self.log_probs_under(self.decoder, features, samples)

    def log_probs_under(
        self, decoder: Decoder, features: tf.Tensor, samples: tf.Tensor
    ) -> tf.Tensor:
        """`sample_log_probs`, had `decoder` drawn them."""
        return decoder.log_probs(features, samples, temperature=self._sampling_temperature)

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        super().descend(tape, loss)
        if rollouts := _ROLLOUTS.get():
            rollouts.clear()  # their activations are those of the old weights

    def step_rewards(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        """[images, samples, time]."""
        batch = batch._replace(features=split_inputs(batch.features)[0])
        return per_step(self.reward(samples, batch), samples, self.special)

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
        entropy_weight: adds that many times the captions' entropy to the objective.
        kl_weight: takes that many times their KL divergence from `decoder`, as it is now, off it.
        options: as for `RolloutTrainer`.

    Attributes:
        defaults: the settings that suit it. A subclass's are added to its parents'.
        baseline_choices: what its `baseline` argument takes, if it has one; the default first.
        group_baselines: those of them that compare an image's samples, and so need several.
        needs_value: it is made as `cls(decoder, value, reward)`, with a fitted value network.
        value_baselines: with one of these, it is given a fitted value network as `value=`.
        start: with a `kl_weight`, the frozen copy that it is anchored to. Checkpoints hold it.
    """

    defaults: ClassVar[dict[str, Any]] = {"rl_epochs": 7, "value_epochs": 0}
    baseline_choices: ClassVar[tuple[str, ...]] = ()
    group_baselines: ClassVar[tuple[str, ...]] = ()
    needs_value: ClassVar[bool] = False
    value_baselines: ClassVar[tuple[str, ...]] = ()
    start: Any = None

    def __init__(
        self,
        decoder: Decoder,
        reward: Reward,
        xe_weight: float = 0.0,
        *,
        entropy_weight: float = 0.0,
        kl_weight: float = 0.0,
        **options: Any,
    ) -> None:
        logged = ["loss", "reward", "baseline", "advantage", "entropy", "length"]
        super().__init__(logged, decoder, reward, **options)
        self.xe_weight = xe_weight
        self._entropy_weight = entropy_weight
        self._anchor(kl_weight)

    def _anchor(self, kl_weight: float) -> None:
        check_range({"kl_weight": kl_weight}, "kl_weight", 0, 1000)
        self._kl_weight = kl_weight
        if kl_weight:
            self.start, self._kl = self.decoder.frozen_copy(), keras.metrics.Mean(name="kl")
            if "kl" not in self.also_logs:
                self.trackers.append(self._kl)

    @classmethod
    def check_baseline(cls, baseline: str, samples: int) -> None:
        """Raise an InputError unless it can use `baseline` with that many samples an image."""
        if baseline not in cls.baseline_choices:
            choices = " or ".join(cls.baseline_choices)
            raise InputError(f"{cls.__name__}'s baseline is {choices}, not {baseline!r}.")
        if baseline in cls.group_baselines and samples < 2:
            raise InputError(f"The {baseline} baseline needs 2 samples or more.")

    @classmethod
    def check_options(cls, **options: Any) -> None:
        """Raise an InputError at a bad value among a run's `method_options`, before any work."""

    def learners(self) -> list[Any]:
        return self.decoder.trainable_weights

    def policy_loss(
        self, batch: Batch, samples: tf.Tensor, advantages: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss to descend, and the samples' log-probabilities [images, samples, time]."""
        log_probs = self.sample_log_probs(batch.features, samples)
        mask = self.decoder.caption_mask(samples)
        advantages = self.with_entropy_bonus(advantages, log_probs)
        if self._kl_weight:
            advantages += self._kl_advantages(batch, samples, log_probs)
        loss = self.caption_mean(policy_gradient_loss(log_probs, advantages, mask))
        return self.with_xe_term(loss, batch), log_probs

    def with_entropy_bonus(self, advantages: tf.Tensor, log_probs: tf.Tensor) -> tf.Tensor:
        """A sample's -log p is a reward whose expectation is the entropy."""
        if not self._entropy_weight:
            return advantages
        bonus = -self._entropy_weight * tf.reduce_sum(log_probs, axis=2)
        baseline = tf.where(tf.shape(bonus)[1] > 1, leave_one_out(bonus), 0.0)
        return advantages + (bonus - baseline)[..., None]

    def _kl_advantages(self, batch: Batch, samples: tf.Tensor, log_probs: tf.Tensor) -> tf.Tensor:
        """A sample's log p/q is a cost whose expectation is KL(p || q).

        A word answers only for the cost from itself on, less what the image's other samples have.
        """
        log_ratios = log_probs - self.log_probs_under(self.start, batch.features, samples)
        costs = tf.cumsum(tf.stop_gradient(log_ratios), axis=2, reverse=True)
        self._kl.update_state(costs[:, :, 0])
        baseline = tf.where(tf.shape(costs)[1] > 1, leave_one_out(costs), 0.0)
        return self._kl_weight * (baseline - costs)

    def with_xe_term(self, loss: tf.Tensor, batch: Batch) -> tf.Tensor:
        if not self.xe_weight:
            return loss
        real = present(batch.references, self.special)
        # A pass over no word has no gradient, so an image without references gets empty ones.
        has_any = tf.reduce_any(real, axis=1)[:, None, None]
        references = tf.where(has_any, batch.references, self.special.end)
        forced = self.decoder.log_probs(batch.features, references, training=self.learning)
        total = tf.reduce_sum(tf.where(real, cross_entropy_loss(forced), 0.0))
        return loss + self.xe_weight * total / tf.maximum(batch_sum(real), 1.0)

    def log(self, **values: Any) -> Logs:
        """`policy_loss` has counted `kl` already, so here it has no weight."""
        return super().log(**({"kl": (0.0, 0.0)} if self._kl_weight else {}) | values)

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
        words = caption_weights(samples, self.special)
        return self.log(
            loss=policy_gradient_loss(log_probs, advantages, self.decoder.caption_mask(samples)),
            reward=rewards,
            baseline=(baselines * words, words),
            advantage=(advantages * words, words),
            entropy=(-log_probs, words),  # of the words drawn, so an unbiased estimate
            length=tf.reduce_sum(words, axis=2),
            **others,
        )
