"""Rewards of your own: one of TensorFlow ops, and one of strings.

cd examples
kerascap train demo --reward cider,custom_reward:brevity=0.2,custom_reward:recall --out runs/own

`main` fine-tunes with one of them through `compile` and `fit`:

python custom_reward.py runs/own/model-xe demo runs/brief
"""

import sys

import tensorflow as tf

from kerascap import Captioner
from kerascap.data import load_data
from kerascap.features.batches import Batch, TrainingSet
from kerascap.features.examples import example_features
from kerascap.rewards import TextReward, make_reward
from kerascap.training import FusedAdam, SCSTTrainer, Validation


def brevity(samples: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Minus the number of tokens: int32 [images, samples, time] to float32 [images, samples]."""
    return -tf.reduce_sum(tf.cast(batch.caption_mask(samples), tf.float32), axis=2)


@TextReward
def recall(caption: str, references: list[str]) -> float:
    """The share of a reference's words that the caption has, for the reference that suits it."""
    words = set(caption.split())
    return max(len(words & set(text.split())) / len(set(text.split())) for text in references)


def main(start: str, data: str, out: str) -> None:
    model, examples = Captioner.load(start), load_data(data)
    train, val = (
        (example_features(split, model.encoder_spec), [example.captions for example in split])
        for split in (examples.split("train"), examples.split("val"))
    )
    training_set = TrainingSet(*train, model.vocabulary)
    reward = make_reward({"cider": 1.0, brevity: 1.0}, training_set, model.decoder)

    trainer = SCSTTrainer(model.decoder, reward, max_length=model.search.max_length)
    trainer.compile(FusedAdam(1e-3))
    validation = Validation(model, *val)
    trainer.fit(training_set.batches(20), epochs=4, callbacks=[validation], shuffle=False)
    model.save(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
