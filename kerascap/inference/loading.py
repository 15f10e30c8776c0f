"""Opening whatever MODEL names, with no more imports than it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.formats.manifest import is_export, is_tflite
from kerascap.formats.model_folder import Description, find_model
from kerascap.inference.base import BaseCaptioner

if TYPE_CHECKING:
    from kerascap.inference.captioner import Captioner


def open_model(model: str | Path, encoder_weights: str | Path | None = None) -> BaseCaptioner:
    """Whatever MODEL names, an export included. A .tflite file never imports TensorFlow."""
    path = user_path(model)
    if not is_export(path):
        return open_captioner(model, encoder_weights)
    if encoder_weights:
        warn("an export has its encoder inside it, so --encoder-weights is not used.")
    if is_tflite(path):
        from kerascap.inference.lite import LiteCaptioner

        return LiteCaptioner(path)
    start_tensorflow()
    from kerascap.inference.saved_model import SavedModelCaptioner

    return SavedModelCaptioner(path)


def open_captioner(model: str | Path, encoder_weights: str | Path | None = None) -> "Captioner":
    """`Captioner.load` for a command: quiet, and quick to refuse a wrong or damaged folder."""
    folder = find_model(model)
    Description.read(folder)
    start_tensorflow()
    from kerascap.inference.captioner import Captioner

    return Captioner.load(folder, encoder_weights)
