"""A layout's captions as padded rows, for attention to their own words."""

from collections.abc import Iterable

import tensorflow as tf

from kerascap.layers.layout import Layout

_LONG = 48  # tokens


class CaptionGroups:
    """Absent captions are left out and long ones go apart, so that neither pads all the others.

    Attributes:
        indices: for each group, its captions' positions [rows, time].
        images: for each group, its captions' images [rows].
    """

    def __init__(self, layout: Layout) -> None:
        images, captions, time = tf.unstack(tf.shape(layout.index))
        index = tf.reshape(layout.index, [images * captions, time])
        lengths = tf.reshape(tf.reduce_sum(tf.cast(layout.mask, tf.int32), axis=2), [-1])
        self.indices, self.images = [], []
        done, firsts = 0, tf.zeros_like(lengths)
        for members in (lengths > 0) & (lengths <= _LONG), lengths > _LONG:
            rows = tf.cast(tf.where(members)[:, 0], tf.int32)
            longest = tf.maximum(tf.reduce_max(tf.gather(lengths, rows)), 1)
            starts = done + tf.range(tf.size(rows)) * longest
            firsts = tf.tensor_scatter_nd_update(firsts, rows[:, None], starts)
            # An empty group gets the first caption, as attention cannot be taken over no rows.
            rows = tf.pad(rows, [[0, tf.cast((tf.size(rows) == 0) & (images > 0), tf.int32)]])
            self.indices.append(tf.gather(index[:, :longest], rows))
            self.images.append(rows // captions)
            done += tf.size(rows) * longest
        places = tf.gather(firsts, layout.sources // time) + layout.times
        self._places = tf.minimum(places, done - 1)  # a position that is padding may get any

    def positions_of(self, values: Iterable[tf.Tensor]) -> tf.Tensor:
        """From each group's [rows, time, width] to [positions, width]."""
        flat = [tf.reshape(part, [-1, part.shape[-1]]) for part in values]
        return tf.gather(tf.concat(flat, axis=0), self._places)
