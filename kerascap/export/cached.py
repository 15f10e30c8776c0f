"""A shipped model's float TFLite copy, made once, so that commands start without TensorFlow."""

import hashlib
import logging
from contextlib import suppress

from kerascap._support.console import logger, say, warn
from kerascap._support.storage import cache_folder, check_writable
from kerascap._support.version import __version__
from kerascap.errors import InputError
from kerascap.formats.model_folder import DESCRIPTION, find_model
from kerascap.inference.base import BaseCaptioner
from kerascap.inference.lite import LiteCaptioner
from kerascap.inference.loading import open_captioner


def open_cached(model: str) -> BaseCaptioner:
    """The copy, made anew if it is missing or damaged. Where none can be kept, the Keras model."""
    # model.json has the checksums of the weights, and the encoder's revision.
    digest = hashlib.sha256((find_model(model) / DESCRIPTION).read_bytes()).hexdigest()[:12]
    file = cache_folder() / "litert" / f"{model}-{__version__}-{digest}" / "model.tflite"
    with suppress(InputError):
        return LiteCaptioner(file)
    captioner = open_captioner(model)
    _ = captioner.encoder  # a failed download is the user's to hear of

    from kerascap.export.tflite import export_tflite

    say(f"Converting {model} for LiteRT, once, so that later calls start at once")
    level = logger.level
    try:
        check_writable(file, "KERASCAP_CACHE")
        file.unlink(missing_ok=True)
        logger.setLevel(max(level, logging.WARNING))
        return LiteCaptioner(export_tflite(captioner, file))
    except (InputError, OSError) as error:
        warn(f"captioning with Keras, which starts slowly. {error}")
        return captioner
    finally:
        logger.setLevel(level)
