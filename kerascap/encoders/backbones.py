"""Any keras-hub image backbone as a network, and the ResNets, which are such backbones."""

import json
import math
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from kerascap.encoders.checkpoints import CONFIG
from kerascap.encoders.tensors import Tensors, resized


def backbone(images: Any, folder: Path, load_weights: bool = True) -> tuple[Any, Any]:
    """The pooled vector and the map of the model in `folder`, or of its vision tower."""
    config = json.loads((folder / CONFIG).read_bytes())
    options: dict[str, Any] = {}
    # The converters from transformers drop these two options.
    if config.get("image_size", images.shape[1]) != images.shape[1]:
        options["image_shape"] = images.shape[1:]
    if config.get("model_type") == "vit":
        options["layer_norm_epsilon"] = config.get("layer_norm_eps", 1e-12)
    tower = _tower(folder, load_weights, **options)
    if config.get("model_type") == "dinov2":
        _resize_positions(tower.embeddings)
    return pooled_and_map(_with_map(tower), images)


def input_size(folder: Path, preferred: int) -> int:
    """The side of the images that a keras-hub preset takes."""
    return model_size(_tower(folder, load_weights=False), preferred)


def resnet(images: Any, file: Path) -> tuple[Any, Any]:
    """timm's ResNet (He et al. 2016) from its weights alone: the last map, and its mean."""
    names = Tensors(file).names
    blocks = [
        sum(bool(re.fullmatch(rf"layer{stage}\.\d+\.conv1\.weight", name)) for name in names)
        for stage in range(1, 5)
    ]
    if not all(blocks):
        raise ValueError("they are not a ResNet's")
    config = {"architecture": "resnet50" if "layer1.0.conv3.weight" in names else "resnet18"}
    # keras-hub reads folders only. An index of shards points it to a file that lies elsewhere.
    index = {"weight_map": dict.fromkeys(names, str(file.absolute()))}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, CONFIG).write_text(json.dumps(config))
        Path(folder, "model.safetensors.index.json").write_text(json.dumps(index))
        return pooled_and_map(_tower(Path(folder), True, stackwise_num_blocks=blocks), images)


def model_size(model: keras.Model, preferred: int) -> int:
    """The side of the images that `model` takes: `preferred`, if it takes any."""
    shapes = [tensor.shape for tensor in getattr(model, "inputs", None) or []]
    if not shapes:  # a subclassed model does not say
        return preferred
    if len(shapes) > 1 or len(shapes[0]) != 4 or shapes[0][3] != 3 or shapes[0][1] != shapes[0][2]:
        raise ValueError(f"it takes {', '.join(map(str, shapes))}, not square RGB images")
    return shapes[0][1] or preferred


def pooled_and_map(model: keras.Model, images: Any) -> tuple[Any, Any]:
    """[batch, width] and [batch, side, side, width] or None, from what `model` gives.

    That is a vector, a map, tokens, or a vector and then a map or tokens. The pooled vector is the
    vector, or else the class token, or else the mean.
    """
    inputs = getattr(model, "input", None)
    outputs = model(dict.fromkeys(inputs, images) if isinstance(inputs, dict) else images)
    outputs = keras.tree.flatten(outputs)
    pooled = next((x for x in outputs if len(x.shape) == 2), None)
    cells = next((x for x in reversed(outputs) if len(x.shape) > 2), None)
    if cells is None:
        return pooled, None
    if len(cells.shape) == 3:
        _, tokens, width = cells.shape
        side = math.isqrt(tokens - getattr(model, "num_register_tokens", 0))
        if pooled is None and tokens > side * side:
            pooled = cells[:, 0]
        cells = ops.reshape(cells[:, -side * side :], (-1, side, side, width))
    return ops.mean(cells, axis=(1, 2)) if pooled is None else pooled, cells


def _tower(folder: Path, load_weights: bool, **options: Any) -> keras.Model:
    import keras_hub  # here, as it takes seconds

    model = keras_hub.models.Backbone.from_preset(
        str(folder.absolute()), load_weights, dtype="float32", **options
    )
    return getattr(model, "vision_encoder", None) or model


def _resize_positions(embeddings: keras.Layer) -> None:
    """As transformers does. keras-hub's own filter moves DINOv2's patches by up to 2.4 in 17."""
    table = embeddings.position_embeddings.numpy()[0]
    used = embeddings.interpolated_position_embeddings
    patches = resized(table[1:], math.isqrt(used.shape[1] - 1))
    used.assign(np.concatenate([table[:1], patches])[None])


def _with_map(model: keras.Model) -> keras.Model:
    """A tower that pools by itself, as SigLIP's does, also gives what it pooled."""
    output = keras.tree.flatten(model.output)[-1]
    if len(output.shape) == 2:
        for layer in reversed(model.layers):
            with suppress(AttributeError):  # a layer with no output, or with several
                if len(layer.output.shape) > 2 and layer.output.shape[-1] == output.shape[-1]:
                    return keras.Model(model.input, [output, layer.output])
    return model
