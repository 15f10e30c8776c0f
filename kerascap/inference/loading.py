"""The one way to open a model: with the quickest runner, and no more imports than that needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.formats.manifest import is_export, is_tflite
from kerascap.formats.model_folder import DEFAULT_MODEL, ModelFolder, is_name
from kerascap.inference.base import BaseCaptioner
from kerascap.inference.lite import LiteCaptioner
from kerascap.inference.lite_copy import CopyCaptioner, is_worth_copying

if TYPE_CHECKING:
    from kerascap.inference.captioner import Captioner


def open_model(
    model: str | Path = DEFAULT_MODEL,
    encoder_weights: str | Path | None = None,
    trust_code: bool = False,
) -> BaseCaptioner:
    """Open a model folder, a run, a shipped model, an export, or hf://OWNER/NAME.

    A .tflite file never imports TensorFlow. Nor does a `smolvlm-tags` model, such as the default;
    nor, after its first caption, a built-in decoder on a small encoder.

    Args:
        encoder_weights: a folder to take the encoder from, where it cannot be downloaded.
        trust_code: import the module of a user's decoder or encoder that the model names.
    """
    if not is_name(model) and is_export(path := user_path(model)):
        if encoder_weights:
            warn("an export has its encoder inside it, so --encoder-weights is not used.")
        return LiteCaptioner(path) if is_tflite(path) else _saved_model(path)
    stored = ModelFolder.open(model, trust_code)

    def in_keras() -> "Captioner":
        start_tensorflow()
        from kerascap.inference.captioner import Captioner

        return Captioner.of(stored, encoder_weights)

    quick = is_worth_copying(stored)
    return CopyCaptioner(stored, encoder_weights, in_keras) if quick else in_keras()


def _saved_model(path: Path) -> BaseCaptioner:
    start_tensorflow()
    from kerascap.inference.saved_model import SavedModelCaptioner

    return SavedModelCaptioner(path)
