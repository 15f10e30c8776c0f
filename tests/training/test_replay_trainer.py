"""Fine-tuning that forgets less."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascap.data import sample_scenes
from kerascap.features.batches import TrainingSet
from kerascap.training import FusedAdam, XETrainer
from kerascap.training.replay import ReplayTrainer
from tests.small import mixed_batch, small_decoder
from tests.tagged import tagged_model


@pytest.mark.slow
def test_replay_holds_what_it_says_of_other_images():
    def drift_and_loss(weight):
        model = tagged_model()
        decoder, features = model.decoder, model.encoder.encode(sample_scenes(4))
        start = decoder.frozen_copy()
        trainer = ReplayTrainer(decoder, start, weight, max_length=5)
        trainer.compile(FusedAdam(0.02))
        stream = TrainingSet(features, [["A cat."]] * 4, model.vocabulary).stream(4, seed=0)
        losses = trainer.fit(stream, epochs=8, steps_per_epoch=5, shuffle=False, verbose=0).history
        others = start.other_images(tf.constant(features), tf.constant([0.1, 0.3, 0.6, 0.9]))
        first = tf.fill([4], decoder.special.start)
        before, after = (
            tf.nn.log_softmax(step(state, first)[0])
            for step, state in (start.start(others), decoder.start(others))
        )
        return np.sum(np.exp(before) * (before - after)), losses["loss"]

    (free, _), (held, losses) = drift_and_loss(0.0), drift_and_loss(3.0)
    assert held < free / 2 and losses[-1] < losses[0]


def test_the_layers_that_read_the_image_learn_at_their_share_of_the_rate():
    decoder = small_decoder("policy")
    keras.utils.set_random_seed(0)
    trainer, slow = XETrainer(decoder), decoder.image_weights()
    trainer.compile(optimizer := FusedAdam(0.01))
    optimizer.slow_down(slow, 0.1)
    weights = slow[0], decoder.output_layer.kernel
    before = [weight.numpy() for weight in weights]
    trainer.train_step(mixed_batch())
    steps = [
        np.abs(weight.numpy() - old).max() for weight, old in zip(weights, before, strict=True)
    ]
    assert steps == pytest.approx([0.001, 0.01], rel=0.01)
