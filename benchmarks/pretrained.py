"""An RL step of `general` with the SigLIP reward, in each precision that this processor has.

python -m benchmarks.pretrained DATA
"""

import json
import sys
from collections.abc import Callable, Sequence

import tensorflow as tf

from benchmarks.timing import race
from kerascap import Captioner
from kerascap.data import Example, load_data
from kerascap.encoders.presets import FLOAT32, INT8
from kerascap.features.batches import TrainingSet
from kerascap.layers.inputs import with_inputs
from kerascap.layers.onednn import BFLOAT16, has_bfloat16
from kerascap.layers.precision import precision
from kerascap.rewards.siglip import SiglipReward
from kerascap.training import FusedAdam, SCSTTrainer

IMAGES, ROUNDS = 8, 3


def rl_step(examples: Sequence[Example], name: str) -> Callable[[], object]:
    """With 5 samples an image, and no KL anchor."""
    with precision(name):
        model, paths = Captioner.load("general"), [example.path for example in examples]
        inputs = model.base.inputs(model.decoder.needs, paths, model.vocabulary, INT8)
        features = with_inputs(model.base.features(examples, precision=INT8), inputs)
        data = TrainingSet(features, [example.captions for example in examples], model.vocabulary)
        reward = SiglipReward(model.vocabulary.piece_bytes)
        trainer = SCSTTrainer(model.decoder, reward, max_length=model.search.max_length)
    trainer.compile(FusedAdam(1e-9))
    batches = data.batches(len(examples))
    step = tf.function(trainer.train_step, [batches.element_spec], autograph=False)
    [batch] = batches
    return lambda: step(batch)


def run(data: str) -> dict[str, float]:
    """Seconds a step."""
    examples = load_data(data).split("train")[:IMAGES]
    precisions = [FLOAT32, BFLOAT16] if has_bfloat16() else [FLOAT32]
    return race({name: rl_step(examples, name) for name in precisions}, ROUNDS)


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1]), indent=2))
