"""Photos made small, upright and in their own proportions."""

import io
from pathlib import Path

from PIL import Image

from kerascap.data import load_image

_QUALITY = 78


def thumbnail(path: Path, box: tuple[int, int], enlarge: bool = False) -> Image.Image:
    """The photo, fitted into `box` (width, height)."""
    image = Image.fromarray(load_image(path))
    scale = min(box[0] / image.width, box[1] / image.height)
    if scale >= 1 and not enlarge:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def jpeg(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=_QUALITY, optimize=True)
    return stream.getvalue()
