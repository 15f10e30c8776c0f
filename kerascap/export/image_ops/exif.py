"""An image's orientation, read inside the graph as Pillow reads it."""

import tensorflow as tf

from kerascap.export.image_ops.headers import Bytes, among, first

_ORIENTATION = 0x0112
_UNIT_BYTES = (0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0)  # by TIFF type; 0 if unknown
_XMP_BYTES = 1 << 20
# \C is any byte; a dot would stop at the first that is not UTF-8.
_XMP_ORIENTATION = r'^(?:\C*?tiff:Orientation(?:="|>)([0-9]))?\C*'


def read_orientation(exif: tf.Tensor, xmp: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, or XMP's if EXIF has none: int64, upright unless it is 2..8."""
    tiff = Bytes(tf.strings.regex_replace(exif, r"^(Exif\x00\x00){1,2}", "", replace_global=False))
    readable = among(tiff.text(0, 4), [b"II*\0", b"MM\0*", b"II\0*", b"MM*\0"]) & (tiff.size >= 8)
    little = tiff.text(0, 1) == b"I"

    directory = tiff.number(4, 4, little)
    entry = directory + 2 + 12 * tf.range(tiff.number(directory, 2, little))
    kind = tiff.number(entry + 2, 2, little)
    unit = tf.gather(tf.constant(_UNIT_BYTES, tf.int64), tf.minimum(kind, len(_UNIT_BYTES) - 1))
    length, word = unit * tiff.number(entry + 4, 4, little), tiff.number(entry + 8, 4, little)
    # Pillow skips a tag that is larger than the block, and stops at one that points outside it.
    outside = (length > 4) & (length <= tiff.size) & (word + length > tiff.size)
    reached = (entry + 12 <= tiff.size) & (tf.cumsum(tf.cast(outside, tf.int32)) == 0)
    found = reached & (length > 0) & (tiff.number(entry, 2, little) == _ORIENTATION)
    value = tf.where(unit == 2, tiff.number(entry + 8, 2, little), word)
    value *= tf.cast(among(kind, [3, 4, 8, 9]) & (length <= 4), tf.int64)

    digit = tf.strings.regex_replace(
        tf.strings.substr(xmp, 0, _XMP_BYTES), _XMP_ORIENTATION, r"0\1", replace_global=False
    )
    orientation = first(value, found, tf.strings.to_number(digit, tf.int64))
    return orientation * tf.cast(readable | (tiff.size == 0), tf.int64)
