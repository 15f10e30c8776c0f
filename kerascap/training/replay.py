"""Cross-entropy on a few images, while the decoder is held to what it said of others."""

from typing import Any

import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.formats.search import Search
from kerascap.layers.inputs import split_inputs
from kerascap.search import sample_captions
from kerascap.training.replicas import batch_noise, batch_sum
from kerascap.training.xe import XETrainer


class ReplayTrainer(XETrainer):
    """Pseudo-rehearsal (Robins 1995): no old photo is at hand, so the decoder makes up features.

    `start` samples a caption of each of its `other_images`. The loss gains `replay_weight` times
    the KL divergence, per word, of the decoder from `start`.

    Args:
        start: a frozen decoder with the same vocabulary.
    """

    def __init__(
        self,
        decoder: Decoder,
        start: Decoder,
        replay_weight: float = 1.0,
        label_smoothing: float = 0.0,
        max_length: int = Search.max_length,
    ) -> None:
        super().__init__(decoder, label_smoothing)
        self.start, self.replay_weight, self.max_length = start, replay_weight, max_length

    def learners(self) -> list[Any]:
        return self.decoder.trainable_weights

    def further_loss(self, batch: Batch) -> tf.Tensor:
        images = tf.shape(split_inputs(batch.features)[0])[0]
        seed = tf.stack([tf.constant(0, tf.int64), tf.cast(self.optimizer.iterations, tf.int64)])
        noise = batch_noise(images, [1, 1 + self.max_length], seed)
        others = self.start.other_images(batch.features, noise[:, 0, 0])
        samples = sample_captions(*self.start.start(others), noise[:, :, 1:])
        before = tf.stop_gradient(tf.nn.log_softmax(self.start.teacher_force(others, samples)[0]))
        logits, layout = self.decoder.teacher_force(others, samples, self.learning)
        kl = tf.reduce_sum(tf.exp(before) * (before - tf.nn.log_softmax(logits)), axis=1)
        words = tf.cast(self.decoder.caption_mask(samples), tf.float32)
        total = tf.reduce_sum(words * tf.gather(kl, layout.index))
        return self.replay_weight * total / batch_sum(words)
