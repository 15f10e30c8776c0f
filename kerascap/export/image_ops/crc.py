"""Verifies many CRC-32 checksums at once, inside the graph.

A record followed by its checksum, with the first and last four bytes inverted, is a multiple of
the CRC's polynomial. So are such records laid end to end, and one division tests them all. The
polynomial divides x^300 + x^155 + x^117 + x^89 + 1 (Sam Russell, "Chorba: A novel CRC32
implementation", 2024) and each of its repeated squares, so the division is a few dozen XORs of
long runs of words, where the usual loop takes a step for every byte.
"""

from functools import cache

import numpy as np
import tensorflow as tf

from kerascap.export.image_ops.headers import Bytes

_POLYNOMIAL = 0xEDB88320
_DEGREE = 300
_SHIFTS = (145, 183, 211, 300)  # the degree less each lower power


def checksums_hold(file: Bytes, at: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Whether each record, of four bytes or more, is followed by its big-endian CRC-32."""
    letters = tf.constant([bytes([255 - byte]) for byte in range(256)])
    head, tail = (
        tf.strings.reduce_join(tf.gather(letters, inverted), 1)
        for inverted in (file.read(at, 4), file.read(at + length, 4)[:, ::-1])
    )
    message = tf.strings.reduce_join(tf.strings.join([head, file.text(at + 4, length - 4), tail]))
    filler = tf.strings.substr(bytes(8), 0, 8 - tf.strings.length(message) % 8)
    words = tf.io.decode_raw(message + filler, tf.int64)
    (words,) = tf.while_loop(
        lambda words: tf.size(words) > _DEGREE, _fold, [words], [tf.TensorShape([None])]
    )
    bits = tf.where(tf.reshape(_bits(words, 64), [-1]) == 1)[:, 0]
    return tf.reduce_all(tf.reduce_sum(_bits(tf.gather(_remainders(), bits), 32), 0) % 2 == 0)


def _fold(words: tf.Tensor) -> list[tf.Tensor]:
    """A shorter message with the same remainder."""
    units = tf.constant([1 << power for power in range(22)])
    unit = tf.reduce_max(tf.where(units * _DEGREE < tf.size(words), units, 1))
    count = tf.minimum(tf.size(words) - unit * _DEGREE, unit * _SHIFTS[0])
    head, rest = words[:count], words[count:]
    for shift in _SHIFTS:
        spread = tf.pad(head, [[shift * unit - count, tf.size(rest) - shift * unit]])
        rest = tf.bitwise.bitwise_xor(rest, spread)
    return [rest]


def _bits(numbers: tf.Tensor, count: int) -> tf.Tensor:
    shifted = tf.bitwise.right_shift(numbers[:, None], tf.range(count, dtype=numbers.dtype))
    return tf.bitwise.bitwise_and(shifted, 1)


@cache
def _remainders() -> np.ndarray:
    """The remainder of each single bit of the shortest message."""
    remainders = [1]
    for _ in range(64 * _DEGREE - 1):
        remainders.append(remainders[-1] >> 1 ^ _POLYNOMIAL * (remainders[-1] & 1))
    return np.array(remainders[::-1], np.uint32).view(np.int32)
