"""Fine-tune a model with a reward of your own, through `compile` and `fit`.

kerascap train demo --out runs/demo
python examples/custom_reward.py runs/demo/model-xe demo runs/brief
"""

import sys

import tensorflow as tf

from kerascap import Captioner
from kerascap.data import load_data
from kerascap.decoders import caption_mask
from kerascap.features.batches import Batch, TrainingSet
from kerascap.features.examples import example_features
from kerascap.rewards import CiderReward, WeightedSum
from kerascap.training import FusedAdam, SCSTTrainer, Validation


def brevity(samples: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Minus the number of tokens: int32 [images, samples, time] to float32 [images, samples]."""
    return -tf.reduce_sum(tf.cast(caption_mask(samples), tf.float32), axis=2)


def main(start: str, data: str, out: str) -> None:
    model, examples = Captioner.load(start), load_data(data)
    train, val = (
        (example_features(split, model.encoder_spec), [example.captions for example in split])
        for split in (examples.split("train"), examples.split("val"))
    )
    training_set = TrainingSet(*train, model.vocabulary)
    reward = WeightedSum([(CiderReward(training_set.all_references()), 1.0), (brevity, 1.0)])

    trainer = SCSTTrainer(model.decoder, reward, max_length=model.search.max_length)
    trainer.compile(FusedAdam(1e-3))
    validation = Validation(model, *val)
    trainer.fit(training_set.batches(20), epochs=4, callbacks=[validation], shuffle=False)
    model.save(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
