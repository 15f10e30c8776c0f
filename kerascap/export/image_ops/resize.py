"""Pillow's white background, turn and antialiased bilinear resize, bit for bit, in the graph.

tf.image.resize rounds differently, and wants a float copy of the whole image. Here only a strip
is widened at a time, to float64, in which Pillow's fixed-point sums are exact.
"""

import tensorflow as tf

_ONE = float(1 << 22)  # Pillow's fixed-point unit
_STRIP = 64  # about how many rows or columns are widened at a time


def upright_square(image: tf.Tensor, orientation: tf.Tensor, size: int) -> tf.Tensor:
    """uint8 [height, width, 3 or 4] and an EXIF orientation to uint8 [size, size, 3].

    The image is never turned: the orientation picks the axes, and the direction along each.
    """
    # By orientation: the stored axis that runs across, and whether across and down run backwards.
    turns = [[1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]]
    turns += [[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 0]]
    turn = tf.gather(turns, tf.minimum(orientation, len(turns) - 1))
    across, backwards = turn[0], turn[1:] == 1
    width, height = tf.shape(image)[across], tf.shape(image)[1 - across]
    # Pixels are rounded between the passes, so their order shows. This is Pillow 13's choice.
    down_first = tf.cast((height > size) & (height - size > 2 * (width - size)), tf.int32)
    image = _resample(image, (across + down_first) % 2, backwards[down_first], size)
    image = _resample(image, tf.constant(1), backwards[1 - down_first], size)
    return tf.ensure_shape(_to_front(image, down_first), [size, size, 3])


def _resample(image: tf.Tensor, axis: tf.Tensor, backwards: tf.Tensor, size: int) -> tf.Tensor:
    """Resize axis 0 or 1 and bring it to the front: uint8 [size, the other axis, 3]."""
    length = tf.shape(image)[axis]
    scale = tf.cast(length, tf.float64) / size
    reach = tf.maximum(scale, 1)
    step = tf.clip_by_value(_STRIP * size // length, 1, size)
    on_axis = tf.one_hot(axis, 3, dtype=tf.int32)

    def strip(index: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        outputs = tf.range(index * step, tf.minimum((index + 1) * step, size))
        centres = (tf.cast(outputs, tf.float64) + 0.5) * scale
        low = tf.maximum(tf.cast(centres[0] - reach + 0.5, tf.int32), 0)
        high = tf.minimum(tf.cast(centres[-1] + reach + 0.5, tf.int32), length)
        inputs = tf.where(backwards, tf.range(high - 1, low - 1, -1), tf.range(low, high))
        distances = (tf.cast(inputs, tf.float64) - centres[:, None] + 0.5) * (1 / reach)
        weights = tf.maximum(1 - tf.abs(distances), 0)
        weights = tf.floor(weights / tf.reduce_sum(weights, 1, keepdims=True) * _ONE + 0.5) / _ONE

        start = tf.where(backwards, length - high, low)
        pixels = tf.slice(image, on_axis * start, on_axis * (high - low + 1) - 1)
        pixels = tf.cond(tf.shape(image)[2] == 4, lambda: _over_white(pixels), lambda: pixels)
        pixels = tf.cast(tf.reshape(_to_front(pixels, axis), [high - low, -1]), tf.float64)
        rounded = tf.cast(tf.minimum(tf.matmul(weights, pixels) + 0.5, 255), tf.uint8)
        return index + 1, done.write(index, rounded)

    count = (size + step - 1) // step
    _, done = tf.while_loop(
        lambda index, _: index < count,
        strip,
        (0, tf.TensorArray(tf.uint8, count, infer_shape=False)),
        parallel_iterations=2,
    )
    return tf.reshape(done.concat(), [size, -1, 3])


def _to_front(image: tf.Tensor, axis: tf.Tensor) -> tf.Tensor:
    return tf.transpose(image, [axis, 1 - axis, 2])


def _over_white(pixels: tf.Tensor) -> tf.Tensor:
    colour, alpha = tf.cast(pixels[..., :3], tf.float32), tf.cast(pixels[..., 3:], tf.float32)
    return tf.cast(255.5 - (255 - colour) * (alpha / 255), tf.uint8)
