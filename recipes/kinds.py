"""Teaches a `smolvlm-tags` model to say the kind of a picture that is no photo.

python -m recipes.kinds MODEL KINDS CAPTIONS OUT PHOTOS...

It learns the CAPTIONS of the pictures in KINDS by cross-entropy. So that it writes of photos as
before, it also learns its own distribution over each word of its captions of PHOTOS.
"""

from dataclasses import replace
from pathlib import Path

import click
import keras
import tensorflow as tf

from kerascap import Captioner
from kerascap.data import find_images
from kerascap.data.trained_on import record_of
from kerascap.decoders import Decoder
from kerascap.features.batches import Batch, TrainingSet
from kerascap.training import FusedAdam
from kerascap.training.trainer import Logs, Trainer

from .labelled import labelled
from .tagged_start import inputs_of, own_captions

BATCH_SIZE, RATE, ANCHOR = 8, 2e-4, 4.0


class AnchoredXE(Trainer):
    """Cross-entropy on the first `taught` images, and KL from the start on the others."""

    def __init__(self, decoder: Decoder, taught: int) -> None:
        super().__init__(["loss", "kl"])
        self.decoder, self.start, self._taught = decoder, decoder.frozen_copy(), taught

    def learners(self) -> list[keras.Variable]:
        return self.decoder.trainable_weights

    def train_step(self, batch: Batch) -> Logs:
        pair = batch.features, batch.references
        before = tf.nn.log_softmax(self.start.teacher_force(*pair)[0])
        words = tf.cast(self.decoder.scored(batch.references), tf.float32)
        taught = words * tf.cast(batch.images < self._taught, tf.float32)[:, None, None]
        with tf.GradientTape() as tape:
            logits, layout = self.decoder.teacher_force(*pair)
            after = tf.nn.log_softmax(logits)
            kl = tf.gather(tf.reduce_sum(tf.exp(before) * (before - after), axis=1), layout.index)
            xe = -tf.gather_nd(after, tf.stack([layout.index, batch.references], axis=-1))
            loss = tf.reduce_sum(taught * xe + ANCHOR * (words - taught) * kl) / BATCH_SIZE
        self.descend(tape, loss)
        return self.log(loss=(xe, taught), kl=(kl, words - taught))


@click.command(help=__doc__)
@click.argument("start", metavar="MODEL")
@click.argument("kinds", type=Path)
@click.argument("captions", type=Path)
@click.argument("out", type=Path)
@click.argument("photos", type=Path, nargs=-1, required=True)
def main(start: str, kinds: Path, captions: Path, out: Path, photos: tuple[Path, ...]) -> None:
    keras.utils.set_random_seed(0)
    model, taught = Captioner.load(start), labelled(kinds, captions)
    examples = [*taught, *own_captions(model, find_images(photos))]
    texts = [example.captions for example in examples]
    data = TrainingSet(inputs_of(model, examples), texts, model.vocabulary)
    steps, trainer = data.steps(BATCH_SIZE), AnchoredXE(model.decoder, len(taught))
    rates = keras.optimizers.schedules.CosineDecay(RATE / 10, steps - 5, 0, "rates", RATE, 5)
    trainer.compile(FusedAdam(rates))
    trainer.fit(data.batches(BATCH_SIZE), shuffle=False)
    replace(model, calibration=None, trained_on=record_of(taught, model.trained_on)).save(out)


if __name__ == "__main__":
    main()
