"""Checks a JPEG file for all that makes libjpeg give up.

Damage inside the compressed data only draws warnings from libjpeg, unless it forms a marker.
"""

import tensorflow as tf

from kerascap.export.image_ops.headers import Bytes, Header, among, first, first_fault, follow

_SEQUENTIAL, _PROGRESSIVE = [0xC0, 0xC1], 0xC2
_OTHER_FRAMES = [0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7]
_DHT, _EOI, _SOS, _DQT, _DNL, _DRI, _APP1 = 0xC4, 0xD9, 0xDA, 0xDB, 0xDC, 0xDD, 0xE1
_KNOWN = [*_SEQUENTIAL, _PROGRESSIVE, _DHT, _SOS, _DQT, _DNL, _DRI, *range(0xE0, 0xF0), 0xFE]
_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_MAX_MARKERS = 1 << 20  # look-alikes too, in thumbnails and trailing video
_MAX_SEGMENTS = 4096
_MAX_SCANS = 100  # each is a pass over the whole image; encoders write about ten


def read_jpeg(file: Bytes) -> Header:
    at, ended = _segments(file)
    kind, length = file.number(at + 1, 1), file.number(at + 2, 2) - 2
    at += 4  # from here on, `at` and `length` are those of each segment's content

    is_frame, is_scan = among(kind, [*_SEQUENTIAL, _PROGRESSIVE]), kind == _SOS
    frame = first(at, is_frame)
    scans = at[is_scan]
    channels = file.number(frame + 5, 1)
    bad_huffman, huffman_from = _huffman_tables(file, at[kind == _DHT], length[kind == _DHT])
    bad_quant, quant_from = _quant_tables(file, at[kind == _DQT], length[kind == _DQT])
    progressive = first(kind, is_frame) == _PROGRESSIVE
    save_again = "; save it as an ordinary JPEG"
    error = first_fault(
        (tf.size(at) >= _MAX_SEGMENTS, f"JPEG with too many segments{save_again}"),
        (~ended, "truncated JPEG: it has no end marker"),
        (
            among(first(kind, is_frame | among(kind, _OTHER_FRAMES)), _OTHER_FRAMES),
            f"lossless, hierarchical or arithmetic-coded JPEG is not supported{save_again}",
        ),
        (~among(kind, _KNOWN) | ((kind == _DRI) & (length != 2)), "damaged JPEG: bad marker"),
        (
            (tf.size(at[is_frame]) != 1) | (first(at, is_scan) < frame),
            "damaged JPEG: it must hold one frame, and image data after it",
        ),
        (first(length, is_frame) != 6 + 3 * channels, "damaged JPEG: bad frame header"),
        (file.number(frame, 1) != 8, f"JPEG that is not 8-bit is not supported{save_again}"),
        (~among(channels, [1, 3, 4]), f"JPEG that is not gray, colour or CMYK{save_again}"),
        (tf.size(scans) > _MAX_SCANS, f"JPEG with over {_MAX_SCANS} scans{save_again}"),
        (bad_huffman | bad_quant, "damaged JPEG: bad coding table"),
        (
            _bad_scans(file, frame, progressive, scans, huffman_from, quant_from),
            "damaged JPEG: bad frame or scan header",
        ),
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


def _huffman_tables(file: Bytes, at: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether any table is bad, and the offset from which each slot is defined, int64 [32]."""
    tables = Bytes(file.joined(at, length))
    start, stop = follow(
        0, tables.size, lambda p: p + 17 + tf.reduce_sum(tables.read(p + 1, 16)), _MAX_SEGMENTS
    )
    slot, counts = tables.number(start, 1), tables.read(start + 1, 16)
    total = tf.reduce_sum(counts, 1)
    overfull = tf.reduce_sum(counts * [1 << (15 - bits) for bits in range(16)], 1) >= 1 << 16
    symbols = tables.read(start + 17, 256) * tf.sequence_mask(total, 256, tf.int64)
    bad = overfull | (total > 256) | ((slot < 16) & tf.reduce_any(symbols > 15, 1))
    bad |= ~among(slot, [0, 1, 2, 3, 16, 17, 18, 19])
    misfit, defined_from = _slots(slot, start, stop, at, length)
    return tf.reduce_any(bad) | misfit, defined_from


def _quant_tables(file: Bytes, at: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As _huffman_tables, for quantisation."""
    tables = Bytes(file.joined(at, length))
    start, stop = follow(
        0, tables.size, lambda p: p + 65 + 64 * tf.sign(tables.number(p, 1) // 16), _MAX_SEGMENTS
    )
    slot = tables.number(start, 1) % 16
    misfit, defined_from = _slots(slot, start, stop, at, length)
    return tf.reduce_any(slot > 3) | misfit, defined_from


def _slots(
    slot: tf.Tensor, start: tf.Tensor, stop: tf.Tensor, at: tf.Tensor, length: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether tables fail to fill their segments exactly, and where each slot is first defined.

    `start` and `stop` count in the joined content of the segments.
    """
    edges = tf.concat([[0], tf.cumsum(tf.maximum(length, 0))], 0)
    table_edges = tf.concat([start, [stop]], 0)
    nearest = tf.minimum(tf.searchsorted(table_edges, edges), tf.size(start))
    misfit = tf.reduce_any(tf.gather(table_edges, nearest) != edges) | tf.reduce_any(length < 0)
    segment = tf.gather(at, tf.searchsorted(edges, start, side="right") - 1)
    return misfit, tf.math.unsorted_segment_min(segment, slot % 32, 32)


def _bad_scans(
    file: Bytes,
    frame: tf.Tensor,
    progressive: tf.Tensor,
    scans: tf.Tensor,
    huffman_from: tf.Tensor,
    quant_from: tf.Tensor,
) -> tf.Tensor:
    """Whether the frame's channels, or the scans' use of channels and tables, are at fault."""
    four = tf.range(4, dtype=tf.int64)
    channels = file.number(frame + 5, 1)
    name, sampling, quant = tf.unstack(file.read(frame + 6 + 3 * four, 3), 3, axis=1)
    sampling = tf.where(four < channels, sampling, 0x11)
    factors = tf.stack([sampling // 16, sampling % 16])  # [2, channel]
    uneven = tf.reduce_max(factors, 1, keepdims=True) % tf.maximum(factors, 1) != 0

    count = file.number(scans, 1)  # [scan]
    used = four < count[:, None]  # [scan, member]
    wanted, tables = tf.unstack(file.read(scans[:, None] + 1 + 2 * four, 2), 2, axis=2)
    # libjpeg-turbo looks for a scan's nth member from the frame's nth channel on.
    matches = (wanted[..., None] == name) & (four < channels) & (four >= four[:, None])
    channel = tf.reduce_min(tf.where(matches, four, 3), 2)
    members = tf.reduce_sum(tf.one_hot(tf.where(used, channel, -1), 4, dtype=tf.int64), 1)
    blocks = tf.reduce_sum(members * factors[0] * factors[1], 1)
    low, high, bits = tf.unstack(file.read(scans + 1 + 2 * count, 3), 3, axis=1)

    def missing(slot: tf.Tensor) -> tf.Tensor:
        has_standard_table = ~progressive & (slot % 16 < 2)
        return ~has_standard_table & (tf.gather(huffman_from, slot) > scans[:, None])

    bad_member = ~tf.reduce_any(matches, 2)
    bad_member |= tf.gather(quant_from, tf.minimum(tf.gather(quant, channel), 31)) > scans[:, None]
    bad_member |= missing(tables // 16) & (~progressive | ((low == 0) & (bits < 16)))[:, None]
    bad_member |= missing(tables % 16 + 16) & (~progressive | (low > 0))[:, None]
    bad_band = tf.where(low == 0, high != 0, (low > high) | (high > 63) | (count != 1))
    bad_bits = (bits % 16 > 13) | ((bits >= 16) & (bits % 16 != bits // 16 - 1))
    faults = [
        uneven | (factors < 1) | (factors > 4),
        (count < 1) | (count > 4) | (file.number(scans - 2, 2) != 6 + 2 * count),
        used & bad_member,
        members > 1,
        (count > 1) & (blocks > 10),
        progressive & (bad_band | bad_bits),
        ~progressive & (count[:1] == channels) & (tf.size(scans) > 1),
    ]
    return tf.reduce_any([tf.reduce_any(fault) for fault in faults])
