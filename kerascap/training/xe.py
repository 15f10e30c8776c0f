"""Cross-entropy training with teacher forcing."""

import tensorflow as tf

from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.training.losses import cross_entropy_loss
from kerascap.training.replicas import batch_sum
from kerascap.training.trainer import Logs, Trainer


class XETrainer(Trainer):
    """Minimises the cross-entropy per word of all references, whole captions at once.

    Args:
        label_smoothing: the share of each target that is spread evenly over the vocabulary's
            words (Szegedy et al. 2016). The logged loss is the cross-entropy without it.
    """

    def __init__(self, decoder: Decoder, label_smoothing: float = 0.0) -> None:
        super().__init__(["loss"])
        self.decoder, self.label_smoothing = decoder, label_smoothing

    def train_step(self, batch: Batch) -> Logs:
        words = tf.cast(self.decoder.scored(batch.references), tf.float32)
        word_count, pair = batch_sum(words), (batch.features, batch.references)
        with tf.GradientTape() as tape:
            if share := self.label_smoothing:
                log_probs, means = self.decoder.log_probs_and_means(*pair, training=self.learning)
                objective = (1 - share) * log_probs + share * means
            else:
                objective = log_probs = self.decoder.log_probs(*pair, training=self.learning)
            loss = tf.reduce_sum(cross_entropy_loss(objective)) / word_count
            loss += self.further_loss(batch)
        self.descend(tape, loss)
        return self.log(loss=(-log_probs, words))

    def further_loss(self, batch: Batch) -> tf.Tensor | float:
        """This replica's share of a subclass's term."""
        return 0.0
