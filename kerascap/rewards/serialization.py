"""A reward within a trainer's .keras file."""

import base64
import sys
from functools import reduce
from typing import Any

import keras
import safetensors.numpy
import tensorflow as tf

from kerascap._support.parts import REWARDS
from kerascap._support.registry import import_path
from kerascap.features.batches import Batch
from kerascap.rewards.reward import Reward
from kerascap.rewards.weighted import WeightedSum


class _Absent:
    """Stands for a reward that a file could not hold, so that the rest of the trainer loads."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        raise ValueError(
            f"The reward {self.path} is not in the .keras file. Import it before `load_model`, or "
            "set `trainer.reward`."
        )


def serialize_reward(reward: Any) -> dict[str, Any]:
    """Built-in rewards are stored whole, as is any with a `get_config`; others by name."""
    if isinstance(reward, WeightedSum):
        return {"terms": [[serialize_reward(term), weight] for term, weight in reward.terms]}
    if hasattr(reward, "get_config"):
        return {"keras": keras.saving.serialize_keras_object(reward)}
    if (name := REWARDS.name_of(type(reward))) in REWARDS:
        return {"registered": name, "state": {k: _packed(v) for k, v in vars(reward).items()}}
    return {"path": reward.path if isinstance(reward, _Absent) else import_path(reward)}


def deserialize_reward(config: dict[str, Any]) -> Reward:
    """No module is imported for it: a function is found in `custom_objects`, or a loaded module."""
    if "terms" in config:
        return WeightedSum((deserialize_reward(term), weight) for term, weight in config["terms"])
    if "keras" in config:
        return keras.saving.deserialize_keras_object(config["keras"])
    if "registered" in config:
        reward = object.__new__(REWARDS[config["registered"]])
        vars(reward).update({name: _unpacked(value) for name, value in config["state"].items()})
        return reward
    module, _, name = config["path"].partition(":")
    loaded = reduce(
        lambda x, part: getattr(x, part, None), name.split("."), sys.modules.get(module)
    )
    given = keras.saving.get_registered_object(name.rpartition(".")[2])
    return given or loaded or _Absent(config["path"])


def _packed(value: Any) -> dict[str, Any]:
    if tf.is_tensor(value) and value.dtype == tf.string:
        return {"strings": [text.decode("latin-1") for text in value.numpy()]}
    if tf.is_tensor(value):
        return {"arrays": _text([value.numpy()])}
    weights = {"arrays": _text(value.get_weights())} if isinstance(value, keras.Model) else {}
    return {"value": keras.saving.serialize_keras_object(value)} | weights


def _unpacked(packed: dict[str, Any]) -> Any:
    if "strings" in packed:
        return tf.constant([text.encode("latin-1") for text in packed["strings"]])
    if "value" not in packed:
        return tf.constant(_arrays(packed["arrays"])[0])
    value = keras.saving.deserialize_keras_object(packed["value"])
    if "arrays" in packed:
        value.set_weights(_arrays(packed["arrays"]))
    return value


def _text(arrays: list[Any]) -> str:
    named = {str(number): array for number, array in enumerate(arrays)}
    return base64.b64encode(safetensors.numpy.save(named)).decode()


def _arrays(text: str) -> list[Any]:
    named = safetensors.numpy.load(base64.b64decode(text))
    return [named[str(number)] for number in range(len(named))]
