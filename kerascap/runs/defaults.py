"""The defaults that belong to no one part. Nothing here imports TensorFlow."""

import math
from typing import Any

DEFAULTS: dict[str, Any] = {
    "encoder": "dinov2-small",
    "decoder": "attention",
    "samples": 5,
    "xe_weight": 0.0,
    "rl_learning_rate": 2e-4,
    "value_epochs": 0,
    "batch_size": 20,
}
POOLED_DECODER = "policy"  # the default where there is no grid to read
# For photos without captions. A method's, reward's or decoder's own defaults come first, and only a
# built-in method gets the options.
RL_ALONE: dict[str, Any] = {
    "rl_epochs": 4,
    "batch_size": 8,
    "samples": 4,
    "rl_learning_rate": 4e-4,
    "kl_weight": 0.06,
    "method_options": {"temperature": 0.8},
}
CRITIC_EPOCHS = 2  # for a baseline that needs a value network
BFLOAT16_IMAGES = 500  # on fewer, a small decoder's steps are too little of a run to matter
MOST_EPOCHS = 40  # that a small set gets, to reach its decoder's `least_steps`


def epochs_for(steps: int, images: int, batch_size: int) -> int:
    return min(math.ceil(steps / math.ceil(images / batch_size)), MOST_EPOCHS)
