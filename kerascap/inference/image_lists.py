"""Captioning one image or several, of which some may be unusable."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from kerascap.data.images import UNNAMED, ImageError, is_image, rereadable, verify_image
from kerascap.formats.search import Caption

Describe = Callable[[Sequence[Any]], list[Caption]]


def describe_each(describe: Describe, images: Any, return_exceptions: bool) -> Any:
    """A result for one image, a list for several. An unnamed image's error gives its index."""
    if _is_single(images):
        [found] = _outcomes(describe, [_attempt(rereadable, images)], return_exceptions)
    else:
        # A file is read as it is yielded, since a generator may close it on its next turn.
        several = [_attempt(rereadable, image) for image in images]
        found = _outcomes(describe, several, return_exceptions)
        for index, outcome in enumerate(found):
            if isinstance(outcome, ImageError) and outcome.name == UNNAMED:
                found[index] = ImageError(f"The image at index {index}", outcome.cause)
    for outcome in found if isinstance(found, list) else [found]:
        if isinstance(outcome, ImageError) and not return_exceptions:
            raise outcome
    return found


def _is_single(images: Any) -> bool:
    """Only an array of four axes, or of paths, is several."""
    if isinstance(images, np.ndarray):
        return images.dtype.kind not in "OSU" and images.ndim < 4
    return is_image(images) or not isinstance(images, Iterable)


def _outcomes(describe: Describe, images: list[Any], wanted: bool) -> list[Any]:
    """Each image's Caption or ImageError. If errors are not `wanted`, one ends the captioning."""
    if not (wanted or any(isinstance(image, ImageError) for image in images)):
        try:
            return describe(images)
        except ImageError as error:
            if error.name != UNNAMED or len(images) == 1:
                raise
    errors = [i if isinstance(i, ImageError) else _attempt(verify_image, i) for i in images]
    if any(errors) and not wanted:
        return errors
    sound = [image for image, error in zip(images, errors, strict=True) if not error]
    try:
        captions = iter(describe(sound))
    except ImageError:  # a SavedModel takes fewer formats
        captions = (_attempt(lambda one: describe([one])[0], image) for image in sound)
    return [error or next(captions) for error in errors]


def _attempt(function: Callable[[Any], Any], image: Any) -> Any:
    try:
        return function(image)
    except ImageError as error:
        return ImageError(error.name, error.cause)  # without the traceback, which holds pixels
