"""From what a user calls an encoder to its Preset and its weights.

An encoder is a built-in name, hf://OWNER/MODEL, a folder, module:Name, or an object.
"""

import hashlib
import json
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from kerascap._support.caching import cached
from kerascap._support.downloads import HUB_NAME
from kerascap._support.paths import user_path
from kerascap._support.registry import import_path, is_import_path
from kerascap.encoders.checkpoints import CONFIG, KERAS_CONVERTER, Checkpoint
from kerascap.encoders.preprocessing import lacks_scaling, read_preprocessing
from kerascap.encoders.presets import MAX_GRID, PRESETS, Preset
from kerascap.errors import InputError, first_line

# A model with none of these keys reads no images. It is refused before it is fetched or built.
_IMAGE_KEYS = {
    *("image_shape", "input_shape", "vision_encoder", "image_encoder", "backbone"),  # keras-hub
    *("image_size", "num_channels", "vision_config"),  # transformers
    "architecture",  # timm
}
_SMOLVLM_TYPES = ("idefics3", "smolvlm")
_TOKENIZER = "tokenizer.json"
# Ends the name of a stored model's preset that lacks its scaling, and so gets pixels in 0..255.
UNSCALED = "#unscaled"
_UNNAMED: dict[str, Any] = {}  # objects that no import finds


def encoder_name(part: Any) -> str:
    """The string to store for an encoder, by which `find_preset` finds it again."""
    if isinstance(part, Path) or (isinstance(part, str) and _is_folder(part)):
        return str(user_path(part).resolve())
    if isinstance(part, str):
        return part
    built_in = (name for name, preset in PRESETS.items() if preset is part)
    return next(built_in, None) or _global_name(part) or _private_name(part)


def check_encoder(name: str) -> None:
    """Refuse a string that has none of the forms. Nothing is imported or fetched."""
    if is_code(name):  # never with the suffix, which would hide it from `check_trusted`
        return
    name = name.removesuffix(UNSCALED)
    # A stored folder may have moved, even to another system: --encoder-weights then stands in.
    stored = PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute()
    if not (HUB_NAME.fullmatch(name) or stored or _is_folder(name)):
        raise InputError(
            f"There is no encoder {name!r}. Choose one of: {', '.join(PRESETS)}; "
            "or give hf://OWNER/MODEL, a folder that exists, or module:Name."
        )


def find_preset(name: Any, weights: str | Path | None = None) -> Preset:
    """The encoder's sizes and network. The folder `weights` stands in for a repository or folder.

    TensorFlow is needed only for a user's own code, and the first time that a backbone is seen.
    """
    check_encoder(name := encoder_name(name))
    name, weights = name.removesuffix(UNSCALED), Path(weights) if weights else None
    if not is_code(name):
        checkpoint = Checkpoint(name, copy=weights)
        return _folder_preset(checkpoint, checkpoint.folder, checkpoint.configs)
    part = _UNNAMED[name] if name in _UNNAMED else PRESETS.find(name)
    if not isinstance(part, Preset):
        from kerascap.encoders.networks import model_preset

        return model_preset(name, part)
    if not (weights and part.checkpoint):
        return part
    checkpoint = replace(part.checkpoint, copy=weights)
    # The folder may hold a sibling of other sizes.
    sizes = _smolvlm_sizes(checkpoint) if part is PRESETS.get("smolvlm") else {}
    return replace(part, checkpoint=checkpoint, **sizes)


def weights_file(name: str, weights: str | Path | None = None) -> Path | None:
    """What the encoder's network is given: its weights in `weights`, or else the published ones."""
    name, weights = encoder_name(name), Path(weights) if weights else None
    checkpoint = find_preset(name, weights).checkpoint
    if checkpoint and not name.endswith(UNSCALED) and lacks_scaling(checkpoint):
        raise InputError(
            f"{checkpoint}: holds no {KERAS_CONVERTER}, which says how pixels are scaled. Save the "
            "converter that the backbone was trained with, such as "
            "keras_hub.layers.ImageConverter(scale=1 / 255).save_to_preset(FOLDER)."
        )
    return checkpoint.locate(name) if checkpoint else weights


def smolvlm_folder(name: str = "smolvlm", weights: str | Path | None = None) -> Path:
    """The folder with a SmolVLM's config.json, tokenizer.json and weights, for its decoder.

    The arguments are its encoder's. It is downloaded if need be.
    """
    if find_preset(name, weights).network != PRESETS["smolvlm"].network:
        raise InputError(f"The encoder {name} is not a SmolVLM. Give --encoder smolvlm.")
    path = Path(weights_file(name, weights) or "")
    folder = path if path.is_dir() else path.parent
    for pattern in (_TOKENIZER, "model*.safetensors"):
        if not any(folder.glob(pattern)):
            file = pattern.replace("*", "")
            raise InputError(f"{folder}: holds no {file}. Add the one from the model's repository.")
    return folder


def is_ours(preset: Preset) -> bool:
    """Whether its network is kerascap's, which changes only with a release."""
    return isinstance(preset.network, str) and preset.network.startswith("kerascap.")


def is_code(name: str) -> bool:
    """Whether it names a Python object, and no repository or folder."""
    return name in PRESETS or name in _UNNAMED or is_import_path(name)


def _is_folder(name: str) -> bool:
    with suppress(OSError, RuntimeError):  # too long for a path, or ~nobody
        return bool(name) and not is_code(name) and Path(name).expanduser().is_dir()
    return False


def _global_name(part: Any) -> str | None:
    """module:Name, if it is a module's global. A module is listed after those that it imports."""
    modules = sorted(sys.modules.items(), key=lambda item: item[0].endswith("_main__"))
    for module_name, module in modules:
        for name, value in list(getattr(module, "__dict__", {}).items()):
            # Notebooks keep results under names such as _ and _7.
            if value is part and name.strip("_0123456789"):
                path = f"{module_name}:{name}"
                if is_import_path(path):
                    return path
    return None


def _private_name(part: Any) -> str:
    path = import_path(part)
    names = (f"{path} <{n}>" if n > 1 else path for n in count(1))
    return next(name for name in names if _UNNAMED.setdefault(name, part) is part)


@cache
def _folder_preset(checkpoint: Checkpoint, folder: Path, configs: bytes) -> Preset:
    """`folder` and `configs` are the checkpoint's, so that a change in them is no cache hit."""
    config = checkpoint.read(CONFIG)
    if not config:
        raise InputError(
            f"{checkpoint}: holds no {CONFIG}. An encoder's folder is a keras-hub preset, or "
            "a copy of a Hugging Face repository."
        )
    if config.get("model_type") in _SMOLVLM_TYPES:
        whole = replace(checkpoint, beside=(_TOKENIZER,))
        return replace(PRESETS["smolvlm"], checkpoint=whole, **_smolvlm_sizes(checkpoint))
    try:
        if not _IMAGE_KEYS & {*config, *config.get("config", ())}:
            kind = config.get("model_type") or config.get("class_name") or "unknown"
            raise InputError(
                f"{checkpoint}: not an image model (its {CONFIG} says {kind}). "
                "Choose an image backbone, such as hf://timm/resnet18.a1_in1k."
            )
        size, mean, std = read_preprocessing(checkpoint)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{checkpoint}: its config files give no image size, mean and deviation "
            f"({type(error).__name__}: {first_line(error)}). Use the files as they are published."
        ) from error
    network = "kerascap.encoders.backbones:backbone"
    fields = _remembered_sizes(checkpoint, configs, size)
    return Preset(checkpoint=checkpoint, mean=mean, std=std, network=network, **fields)


def _smolvlm_sizes(checkpoint: Checkpoint) -> dict[str, Any]:
    config = checkpoint.read(CONFIG)
    try:
        size, patch = (config["vision_config"][key] for key in ("image_size", "patch_size"))
        side, width = size // patch // config["scale_factor"], config["text_config"]["hidden_size"]
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{checkpoint}: holds no {CONFIG} of a SmolVLM. It needs the {CONFIG}, "
            f"{_TOKENIZER} and model.safetensors of the model's repository."
        ) from error
    return {"size": size, "width": width, "side": side, "grid": min(side, MAX_GRID)}


def _remembered_sizes(checkpoint: Checkpoint, configs: bytes, size: int) -> dict[str, Any]:
    """Measuring builds the network, so the result is kept for later runs."""

    def measured() -> dict[str, Any]:
        from kerascap.encoders.networks import measure_backbone

        return measure_backbone(checkpoint, size)

    name = f"backbones/{hashlib.sha256(configs).hexdigest()[:32]}-v1.json"
    with suppress(OSError, ValueError):  # the cache may be read-only
        record = cached(name, lambda file: file.write_text(json.dumps(measured())), keep=True)
        return json.loads(record.read_bytes())
    return measured()
