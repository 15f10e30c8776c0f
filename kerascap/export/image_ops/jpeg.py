"""Reads a JPEG file's size and orientation, and refuses one that is cut short or too costly."""

import tensorflow as tf

from kerascap.export.image_ops.headers import Bytes, Header, among, first, first_fault, follow

_FRAMES = [0xC0, 0xC1, 0xC2]
_OTHER_FRAMES = [0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7]
_EOI, _SOS, _APP1 = 0xD9, 0xDA, 0xE1
_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_MAX_MARKERS = 1 << 20  # look-alikes too, in thumbnails and trailing video
_MAX_SEGMENTS = 4096
_MAX_SCANS = 100  # each is a pass over the whole image; encoders write about ten


def read_jpeg(file: Bytes) -> Header:
    at, ended = _segments(file)
    kind, length = file.number(at + 1, 1), file.number(at + 2, 2) - 2
    at += 4  # from here on, `at` and `length` are those of each segment's content

    is_frame, is_scan = among(kind, _FRAMES), kind == _SOS
    frame = first(at, is_frame)
    channels = file.number(frame + 5, 1)
    save_again = "; save it as an ordinary JPEG"
    error = first_fault(
        (tf.size(at) >= _MAX_SEGMENTS, f"JPEG with too many segments{save_again}"),
        (~ended, "truncated JPEG: it has no end marker"),
        (
            among(first(kind, is_frame | among(kind, _OTHER_FRAMES)), _OTHER_FRAMES),
            f"lossless, hierarchical or arithmetic-coded JPEG is not supported{save_again}",
        ),
        (
            (tf.size(at[is_frame]) != 1) | (first(at, is_scan) < frame),
            "damaged JPEG: it must hold one frame, and image data after it",
        ),
        (first(length, is_frame) != 6 + 3 * channels, "damaged JPEG: bad frame header"),
        (file.number(frame, 1) != 8, f"JPEG that is not 8-bit is not supported{save_again}"),
        (~among(channels, [1, 3, 4]), f"JPEG that is not gray, colour or CMYK{save_again}"),
        (tf.size(at[is_scan]) > _MAX_SCANS, f"JPEG with over {_MAX_SCANS} scans{save_again}"),
    )

    is_app1 = (kind == _APP1) & (at < first(at, is_scan))
    is_exif = is_app1 & (file.text(at, len(_EXIF)) == _EXIF)
    is_xmp = is_app1 & (file.text(at, len(_XMP)) == _XMP)
    # Pillow takes all CMYK as inverted; TensorFlow only after Adobe's segment.
    encoded = tf.cond(
        channels == 4,
        lambda: file.text(0, 2) + _ADOBE + file.text(2, file.size),
        lambda: file.data,
    )
    return Header(
        error,
        width=file.number(frame + 3, 2),
        height=file.number(frame + 1, 2),
        encoded=encoded,
        exif=file.joined(at[is_exif] + len(_EXIF), length[is_exif] - len(_EXIF)),
        xmp=file.text(first(at[::-1], is_xmp[::-1]), first(length[::-1], is_xmp[::-1])),
    )


def _segments(file: Bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """The offsets of the segments before the image's own end marker, and whether there is one."""
    code = file.raw[1:]
    # 0xFF before 0 is data, before 0xFF is padding, and restart markers carry no segment.
    is_marker = (file.raw[:-1] == 0xFF) & (code > 1) & (code < 0xFF)
    at = tf.where(is_marker & (tf.bitwise.bitwise_and(code, 0xF8) != 0xD0))[1:_MAX_MARKERS, 0]
    count = tf.size(at, tf.int64)
    is_end = file.number(at + 1, 1) == _EOI
    after = tf.searchsorted(at, at + 2 + file.number(at + 2, 2), out_type=tf.int64)
    after = tf.where(is_end, count + 1, after)
    visited, stop = follow(0, count, lambda index: tf.gather(after, index), _MAX_SEGMENTS + 1)
    return tf.gather(at, visited[:-1]), stop > count
