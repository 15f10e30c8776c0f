"""Encoded images to the pixels of load_image, inside the graph and with core ops only.

TensorFlow cannot catch a decoder's failure, which fails every image of the batch. So a file is
checked first, and decoded only if it passes. Two faults show only in decoding, and still fail the
batch: damage inside a WebP's compressed data, which has no checksum, and a PNG whose compressed
data is wrong although its checksums are right.
"""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from kerascap.export.image_ops.exif import read_orientation
from kerascap.export.image_ops.headers import Bytes, Header, among, first_fault
from kerascap.export.image_ops.jpeg import read_jpeg
from kerascap.export.image_ops.png import read_png
from kerascap.export.image_ops.resize import upright_square
from kerascap.export.image_ops.webp import read_webp

MAX_PIXELS = 65_000_000  # takes the photos of 50- and 64-megapixel phones
MAX_SIDE = 65_500  # libjpeg's own limit
MAX_BYTES = 64_000_000

_TAKEN = "JPEG, PNG or WebP"


def decode_images(image_bytes: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """string [batch] to pixels, uint8 [batch, size, size, 3], and errors, string [batch].

    An image with an error has zeros for pixels; a good one has "" for its error.
    """
    return tf.map_fn(
        partial(_decode_image, size=size),
        image_bytes,
        fn_output_signature=(
            tf.TensorSpec([size, size, 3], tf.uint8),
            tf.TensorSpec([], tf.string),
        ),
        parallel_iterations=1,  # one full-size image in memory at a time
    )


def _decode_image(data: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    start = Bytes(tf.strings.substr(data, 0, 64))
    is_format = [
        start.text(0, 3) == b"\xff\xd8\xff",
        start.text(0, 8) == b"\x89PNG\r\n\x1a\n",
        start.text(0, 4) + start.text(8, 4) == b"RIFFWEBP",
    ]
    too_long = tf.strings.length(data) > MAX_BYTES
    kind = tf.argmax(tf.concat([tf.stack(is_format) & ~too_long, [True]], 0), output_type=tf.int32)

    def read(reader: Callable[[Bytes], Header]) -> Header:
        return Header(*map(tf.convert_to_tensor, reader(Bytes(data))))

    def refuse() -> Header:
        limit = f"larger than the limit of {MAX_BYTES:,} bytes; scale it down"
        error, zero = tf.where(too_long, limit, _what_else(start)), tf.constant(0, tf.int64)
        return Header(*map(tf.convert_to_tensor, Header(error, zero, zero, "")))

    readers = [partial(read, reader) for reader in (read_jpeg, read_png, read_webp)]
    header = tf.switch_case(kind, [*readers, refuse])
    sides = tf.stack([header.width, header.height])
    error = first_fault(
        (header.error != "", header.error),
        (sides == 0, "damaged image: its width or height is zero"),
        (
            tf.reduce_prod(tf.cast(sides, tf.float64)) > MAX_PIXELS,
            f"larger than the limit of {MAX_PIXELS:,} pixels; scale it down",
        ),
        (sides > MAX_SIDE, f"larger than the limit of {MAX_SIDE:,} pixels a side; scale it down"),
    )

    def decode() -> tf.Tensor:
        decoders = [partial(decoder, header) for decoder in (_jpeg, _png, _webp)]
        orientation = read_orientation(header.exif, header.xmp)
        return upright_square(tf.switch_case(kind, decoders), orientation, size)

    return tf.cond(error == "", decode, lambda: tf.zeros([size, size, 3], tf.uint8)), error


def _jpeg(header: Header) -> tf.Tensor:
    return tf.io.decode_jpeg(header.encoded, channels=3, dct_method="INTEGER_ACCURATE")


def _png(header: Header) -> tf.Tensor:
    return tf.cond(
        header.alpha,
        lambda: tf.io.decode_png(header.encoded, channels=4),
        lambda: tf.io.decode_png(header.encoded, channels=3),
    )


def _webp(header: Header) -> tf.Tensor:
    return tf.squeeze(tf.raw_ops.DecodeWebP(contents=header.encoded), 0)


def _what_else(start: Bytes) -> tf.Tensor:
    """The error for a file of no format that is taken, from its first bytes."""
    brand = start.text(4, 8)
    formats = {
        "AVIF": among(brand, [b"ftypavif", b"ftypavis"]),
        "HEIC": tf.strings.regex_full_match(brand, "ftyp(he[iv][cxms]|m[is]f1)"),
        "GIF": start.text(0, 4) == b"GIF8",
        "BMP": start.text(0, 2) + start.text(6, 4) == b"BM\0\0\0\0",
        "TIFF": among(start.text(0, 4), [b"II*\0", b"MM\0*"]),
    }
    base64 = r"(data:image/|/9j/|_9j_|iVBORw0KGg|UklGR)\C*"
    return first_fault(
        (start.size == 0, f"empty: send the bytes of a {_TAKEN} file"),
        *[
            (found, f"{name} is not supported; convert it to {_TAKEN}")
            for name, found in formats.items()
        ],
        (
            tf.strings.regex_full_match(start.data, base64),
            'base64 text, not an image; send the bytes, or {"b64": "..."} over REST',
        ),
        (
            tf.strings.regex_full_match(start.data, r"[[:print:]\s]*"),
            f"text, not an image; send the bytes of a {_TAKEN} file",
        ),
        (tf.constant(True), f"not an image ({_TAKEN})"),
    )
