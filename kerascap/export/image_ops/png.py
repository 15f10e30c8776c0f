"""Checks a PNG file's chunks and checksums, and keeps only the chunks that make its pixels."""

import tensorflow as tf

from kerascap.export.image_ops.crc import checksums_hold
from kerascap.export.image_ops.headers import Bytes, Header, among, first, first_fault, follow

_MAX_CHUNKS = 20_000  # libpng writes 8 KB a chunk
_END = b"\0\0\0\0IEND\xaeB`\x82"
_XMP = b"XML:com.adobe.xmp\0"
_GRAY, _PALETTE = 0, 3
_DEPTHS = {_GRAY: (1, 2, 4, 8, 16), 2: (8, 16), _PALETTE: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}


def read_png(file: Bytes) -> Header:
    def step(at: tf.Tensor) -> tf.Tensor:
        return tf.where(file.text(at + 4, 4) == b"IEND", file.size, at + 12 + file.number(at, 4))

    at, _ = follow(8, file.size, step, _MAX_CHUNKS + 1)
    ended = tf.reduce_any(file.text(at, len(_END)) == _END)
    at = at[:-1]
    kind, length = file.text(at + 4, 4), file.number(at, 4)
    width, height = file.number(16, 4), file.number(20, 4)
    depth, colour = file.number(24, 1), file.number(25, 1)

    is_data = kind == b"IDAT"
    before_data = at < first(at, is_data)
    is_palette = (kind == b"PLTE") & before_data & (colour == _PALETTE)
    is_key = (kind == b"tRNS") & before_data
    palette = first(length, is_palette)
    bad_palette = (tf.size(at[is_palette]) != 1) | ~among(palette, list(range(3, 769, 3)))
    layouts = [256 * bits + key for key, depths in _DEPTHS.items() for bits in depths]
    stream = Bytes(file.joined(at[is_data] + 8, tf.minimum(length[is_data], 2))).number(0, 2)
    is_zlib = (stream % 31 == 0) & (tf.bitwise.bitwise_and(stream, 0x8F20) == 0x0800)
    error = first_fault(
        (file.text(8, 8) != b"\0\0\0\x0dIHDR", "damaged or truncated PNG: it has no header"),
        (tf.size(at) >= _MAX_CHUNKS, "PNG with too many chunks; save it again"),
        (~ended, "truncated PNG: it has no end chunk"),
        (~checksums_hold(file, at + 4, length + 4), "damaged PNG: wrong checksum"),
        (
            ~among(file.number(24, 2), layouts) | (file.number(26, 3) > 1),
            "damaged PNG: bad header",
        ),
        ((colour == _PALETTE) & bad_palette, "damaged PNG: bad palette"),
        (~is_zlib, "damaged PNG: no image data"),
    )

    kept = (at == 8) | is_palette | is_key | is_data
    is_exif = kind == b"eXIf"
    is_xmp = among(kind, [b"iTXt", b"tEXt"]) & (file.text(at + 8, len(_XMP)) == _XMP)
    # As in load_image, 16-bit gray has no transparent value.
    has_key = tf.reduce_any(is_key) & ((colour != _GRAY) | (depth != 16))
    return Header(
        error,
        width,
        height,
        encoded=tf.strings.join([file.text(0, 8), file.joined(at[kept], length[kept] + 12), _END]),
        alpha=(colour >= 4) | has_key,
        exif=file.text(first(at, is_exif) + 8, first(length, is_exif)),
        xmp=file.text(first(at, is_xmp) + 8, first(length, is_xmp)),
    )
