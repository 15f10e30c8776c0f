"""The files that Pillow lacks or misreads: JPEG XL, and PNG, TIFF or PPM of over 8 bits a sample.

Of 16-bit colour it keeps the high byte alone, where a 10-bit sensor has put next to nothing.
"""

import logging
import re
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

Admit = Callable[[int], None]  # is told the number of pixels before they are decoded

SENSOR_BITS = (8, 10, 12, 14)  # what is commonly kept, unscaled, in samples of 16 bits
_DIMMEST = 16  # samples that all lie below this are not on a scale of 255
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 5: "CMYK"}  # by PhotometricInterpretation
_JPEG_XL_SHAPES = (0, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)  # width / height; 0 if stated

for _library in ("imagecodecs", "tifffile"):  # they log odd tags, and decode or fail all the same
    logging.getLogger(_library).addHandler(logging.NullHandler())


def deep_reader(file: BinaryIO) -> Callable[[BinaryIO, Admit], Image.Image | None] | None:
    """The reader that the file's first bytes call for. It may still leave it to Pillow."""
    start = file.read(32)
    file.seek(0)
    readers = {
        rb"\x89PNG.{20}\x10": _png,
        rb"II[*+]\0|MM\0[*+]": _tiff,
        rb"P6\s": _ppm,
        rb"\xff\n|\0\0\0\x0cJXL ": _jpeg_xl,
    }
    return next((read for mark, read in readers.items() if re.match(mark, start, re.DOTALL)), None)


def from_samples(samples: np.ndarray, mode: str | None = None) -> Image.Image:
    """An 8-bit image from [height, width] or [height, width, channels] of any type of number."""
    samples = np.atleast_3d(samples)
    mode = mode or ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
    colours = len(mode.rstrip("Aa"))
    parts = samples[..., :colours], samples[..., colours : len(mode)]  # alpha has its own range
    bands = [band for part in parts if part.size for band in np.moveaxis(_levels(part), 2, 0)]
    return Image.merge(mode, list(map(Image.fromarray, bands)))


def _levels(samples: np.ndarray) -> np.ndarray:
    """uint8. Files do not state their samples' range, so it is told from the values."""
    known = samples[np.isfinite(samples)] if samples.dtype.kind == "f" else samples
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    whole = samples.dtype.kind in "iu" and low >= 0 and _DIMMEST <= high < 2**16
    if whole or samples.dtype in (np.uint8, np.uint16):
        return (samples >> 2 * sum(high >= 2**bits for bits in SENSOR_BITS)).astype(np.uint8)
    samples = np.nan_to_num(samples, nan=low, posinf=high, neginf=low)
    if low >= 0 and high <= 1:
        return (samples * 255.0).round().astype(np.uint8)
    if low >= 0 and _DIMMEST <= high <= 255:
        return samples.astype(np.uint8)
    return ((samples.astype(float) - low) / (high - low or 1) * 255).round().astype(np.uint8)


def _png(file: BinaryIO, admit: Admit) -> Image.Image:
    with Image.open(file, formats=["PNG"]) as shallow:
        admit(shallow.width * shallow.height)
        shallow.load()  # its orientation may come after its pixels
    file.seek(0)
    from imagecodecs import png_decode  # slow to import

    image = from_samples(png_decode(file.read()))
    image.info = {key: value for key, value in shallow.info.items() if key != "transparency"}
    return image


def _ppm(file: BinaryIO, admit: Admit) -> Image.Image | None:
    with Image.open(file, formats=["PPM"]) as shallow:
        (width, height), (tile,) = shallow.size, shallow.tile
    if tile.args != ("RGB", 65535):  # any other greatest value states the depth
        return None
    admit(width * height)
    file.seek(tile.offset)
    samples = np.frombuffer(file.read(width * height * 6), ">u2")
    return from_samples(samples.astype(np.uint16).reshape(height, width, 3))


def _tiff(file: BinaryIO, admit: Admit) -> Image.Image | None:
    from tifffile import TiffFile  # slow to import

    with TiffFile(file) as tiff:
        page = tiff.pages.first
        raw_planes = page.planarconfig == 2 and page.compression == 1  # Pillow scrambles some
        mode = _TIFF_MODES.get(page.photometric)
        if not mode or (page.dtype in (np.uint8, bool) and not raw_planes):
            return None
        admit(page.size // min(page.samplesperpixel, 4))  # further channels take memory too
        planes = page.asarray(squeeze=False)[:, 0]  # [planes, height, width, channels of each]
        photometric, orientation = map(page.tags.valueof, (262, ExifTags.Base.Orientation))
    samples = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    if page.bitspersample % 8:
        samples = samples / np.float32(2**page.bitspersample - 1)
    if mode != "CMYK" and samples.shape[2] > len(mode):
        mode += {1: "a", 2: "A"}.get((*page.extrasamples, 2)[0], "")  # "a" is premultiplied
    image = from_samples(samples, mode).convert(mode.upper())
    if photometric == 0:  # white is zero
        image = image.point([*range(255, -1, -1), *range(256)][: 256 * len(mode)])
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return image


def _jpeg_xl(file: BinaryIO, admit: Admit) -> Image.Image:
    content = file.read()
    admit(_jpeg_xl_pixels(content))
    from imagecodecs import jpegxl_decode  # slow to import

    return from_samples(jpegxl_decode(content, index=0))


def _jpeg_xl_pixels(content: bytes) -> int:
    """From the codestream's SizeHeader, which imagecodecs reads only on its way to decoding."""
    header = re.search(rb"(?:^|jxl[cp].{0,12}?)\xff\n(.{1,9})", content, re.DOTALL)
    bits = int.from_bytes(header[1], "little") if header else 0

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if in_eights else take((9, 13, 18, 30)[take(2)]) + 1

    in_eights = take(1)
    height = side()
    return height * (int(height * _JPEG_XL_SHAPES[take(3)]) or side())
