"""The one way from an image file to pixels, for training, captioning and checking alike."""

import errno
import io
import os
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from kerascap.data.deep_images import deep_reader, from_samples
from kerascap.errors import InputError

ImageSource = str | os.PathLike | IO[bytes] | bytes | Image.Image | np.ndarray

UNNAMED = "The image"
MAX_PIXELS = 210_000_000  # the largest phone cameras give 200 million
_LARGE = 30_000_000  # pixels: such a photo is shrunk as it is read, and only one is read at a time
_ONE_LARGE = threading.RLock()
_OVERSAMPLING = 4  # a photo shrunk to that many times the size gives all but the same pixels
_STRIP = 256  # rows
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF")
_WRONG_TAGS = (LookupError, TypeError, ArithmeticError)  # tifffile trusts what the tags say
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error, *_WRONG_TAGS)
# ImageOps.exif_transpose also rewrites the other tags, and fails on those that cameras get wrong.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow warns of damaged tags and of large images, and decodes them or is refused all the same.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit is lower, and would speak first
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# An editor's history can pass the 1 MB that Pillow allows a chunk. Its limit on their sum stays.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


class ImageError(InputError):
    """An image that cannot be used. `cause` is the message without the image's name."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


class _FileContent(bytes):
    name = UNNAMED


def is_image(source: Any) -> bool:
    """Whether it is of a type that `load_image` takes."""
    kinds = str | os.PathLike | bytes | bytearray | Image.Image | np.ndarray
    return isinstance(source, kinds) or hasattr(source, "read")


def image_name(source: Any) -> str:
    """What a message calls it."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    name = getattr(source, "name", None)  # a file opened by its descriptor has that number
    return name if name and isinstance(name, str) else UNNAMED


def rereadable(source: Any) -> Any:
    """A file object's bytes, as a stream gives them only once; or any other image as it is.

    As in Pillow, a file that can seek is read from its start. It is left open, where it was.
    """
    name = image_name(source)
    if not is_image(source):
        raise ImageError(
            name,
            "an image is a path, a binary file object, encoded bytes, a Pillow image or a uint8 "
            f"NumPy array, not {type(source).__name__}",
        )
    if isinstance(source, os.PathLike) or not hasattr(source, "read"):
        return source
    try:
        with ExitStack() as stack:
            with suppress(AttributeError, OSError):  # a stream cannot go back
                position = source.tell()
                source.seek(0)
                stack.callback(source.seek, position)
            content = None if isinstance(source, io.TextIOBase) else source.read()
    except Exception as error:  # each kind of stream has errors of its own
        raise ImageError(name, f"cannot be read ({type(error).__name__}: {error})") from error
    if not isinstance(content, bytes | bytearray):
        raise ImageError(name, 'its read() gives no bytes; open it in binary mode, "rb"')
    if not content:
        raise ImageError(name, "empty, or a stream that has already been read")
    content = _FileContent(content)
    content.name = name
    return content


def load_image(source: ImageSource, size: int | None = None, draft: bool = False) -> np.ndarray:
    """Upright RGB pixels: uint8 [size, size, 3], or [height, width, 3] without a size.

    The whole image is squashed to the square by an antialiased bilinear filter. Transparency is
    laid over white, and an animation gives its first frame. 16-bit samples are taken to have 8, 10,
    12, 14 or 16 bits: the fewest that hold the brightest. Floats run from 0 to 1 or to 255; in any
    other range they are stretched from least to greatest.

    With `draft`, a JPEG is decoded at a reduced scale, which is faster and a level or two off.
    """
    with _opened(source) as image:
        if size and (draft or _is_large(image)):
            _draft(image, source, size * (2 if draft else _OVERSAMPLING))
        return _pixels(image, size)


def verify_image(source: ImageSource) -> None:
    """Raise the ImageError that load_image would, in less time."""
    with _opened(source) as image:
        _draft(image, source, 1)  # still reads every block, so it meets the same damage
        _pixels(image, 1)


def open_image_file(source: str | os.PathLike | bytes | bytearray) -> io.BufferedReader:
    """The encoded image. A named pipe would wait for a writer, and a device may never end."""
    if isinstance(source, bytes | bytearray):
        return io.BufferedReader(io.BytesIO(source))
    if (file := Path(source)).is_fifo() or file.is_char_device():
        raise OSError(errno.EINVAL, "a pipe or a device, not a file")
    return file.open("rb")


@contextmanager
def image_header(photo: Path) -> Iterator[ImageFile.ImageFile]:
    """The image for its metadata alone: no pixel is decoded."""
    try:
        with open_image_file(photo) as file, Image.open(file, formats=_FORMATS) as image:
            yield image
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise ImageError(str(photo), "its metadata cannot be read") from error


def _draft(image: Image.Image, source: ImageSource, least: int) -> None:
    # A draft shrinks the image itself, so the caller's own is left as it is.
    if isinstance(image, JpegImagePlugin.JpegImageFile) and image is not source:
        image.draft(None, (least, least))


def _is_large(image: Image.Image) -> bool:
    return image.width * image.height > _LARGE


@contextmanager
def _opened(source: Any) -> Iterator[Image.Image]:
    """The image, not yet decoded. Whatever goes wrong with it inside becomes an ImageError."""
    source = rereadable(source)
    name, stack = image_name(source), ExitStack()

    def admit(pixels: int) -> None:
        if pixels > MAX_PIXELS:
            raise Image.DecompressionBombError
        if pixels > _LARGE:
            stack.enter_context(_ONE_LARGE)

    try:
        with stack:
            if isinstance(source, np.ndarray):
                image = _from_array(source)
            elif isinstance(source, Image.Image):
                image = source
            else:
                file = stack.enter_context(open_image_file(source))
                deep = (read := deep_reader(file)) and read(file, admit)
                image = deep or stack.enter_context(Image.open(file, formats=_FORMATS))
            admit(image.width * image.height)
            yield image
        return
    except FileNotFoundError:
        cause = "no such file"
    except UnidentifiedImageError:
        cause = "not an image (JPEG, PNG, WebP, HEIC, AVIF, JPEG XL, GIF, BMP or TIFF)"
    except Image.DecompressionBombError:
        cause = f"larger than the limit of {MAX_PIXELS:,} pixels; scale it down"
    except MemoryError:
        cause = "too large for the memory that is free; scale it down"
    except ImageError as error:
        cause = error.cause
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"damaged image ({str(error).strip()})"
    raise ImageError(name, cause)


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not is_picture or not array.size:
        raise ImageError(
            UNNAMED,
            f"an array must be uint8 [height, width, 3] with values 0..255, "
            f"not {array.dtype} {list(array.shape)}",
        )
    return Image.fromarray(array)


def _pixels(image: Image.Image, size: int | None) -> np.ndarray:
    image.load()  # TIFF turns itself upright here, and drops its tag
    turn = None
    with suppress(*_DAMAGE):  # unreadable tags do not spoil the pixels
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white
        image = from_samples(np.asarray(image))
    image = _shrunk(image, size) if size and _is_large(image) else _rgb(image)
    if turn is not None:
        image = image.transpose(turn)
    if size is not None:
        image = image.resize((size, size), Image.Resampling.BILINEAR)
    return np.array(image)


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    """As `_rgb`, but smaller, and strip by strip: a whole copy may be most of a gigabyte."""
    width = min(image.width, size * _OVERSAMPLING)
    shrunk = Image.new("RGB", (width, image.height))
    for top in range(0, image.height, _STRIP):
        strip = _rgb(image.crop((0, top, image.width, min(top + _STRIP, image.height))))
        shrunk.paste(strip.resize((width, strip.height), Image.Resampling.BOX), (0, top))
    return shrunk


def _rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
