"""SmolVLM's image half: a SigLIP tower, then the connector that makes tokens of its patches.

keras-hub has no converter for it.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from kerascap.encoders.checkpoints import CONFIG
from kerascap.encoders.tensors import Tensors
from kerascap.encoders.torch_layers import convolution
from kerascap.encoders.vit import as_map, siglip_tower


def smolvlm(images: Any, path: Path) -> tuple[Any, Any]:
    """The mean [batch, width] of the language model's image tokens [batch, side, side, width].

    `path` is the model's folder, or the weights file in it.
    """
    config = json.loads(((path if path.is_dir() else path.parent) / CONFIG).read_bytes())
    tensors, vision, factor = Tensors(path), config["vision_config"], config["scale_factor"]
    # A config may leave out what equals the default of transformers.
    heads, epsilon = vision.get("num_attention_heads", 16), vision.get("layer_norm_eps", 1e-6)
    patches = as_map(siglip_tower(images, tensors, "model.vision_model", heads, epsilon))
    # Pixel shuffle joins each square of patches row by row, so with the projection that follows
    # it is one strided convolution.
    weight = tensors["model.connector.modality_projection.proj.weight"]
    kernel = weight.reshape(len(weight), factor, factor, -1).transpose(0, 3, 1, 2)
    tokens = convolution(patches, kernel, np.zeros(len(weight), np.float32), strides=factor)
    return ops.mean(tokens, axis=(1, 2)), tokens
