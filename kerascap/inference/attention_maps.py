"""Where a model looks in an image for each word of a caption."""

from typing import Any, NamedTuple

import numpy as np


class AttentionMap(NamedTuple):
    """`cells` [grid, grid] sums to at most 1: the rest of the attention is on the pooled vector."""

    word: str
    cells: np.ndarray


def attention_maps(model: Any, features: Any, caption: str, image: int = 0) -> list[AttentionMap]:
    """A `Captioner`'s map for each token of `caption`, which is of that `image` of `features`."""
    import tensorflow as tf

    own = tf.nest.map_structure(lambda rows: tf.constant(rows[[image]]), features)
    step, state = model.decoder.start(own)
    side, tokens, maps = model.encoder_spec.grid, model.vocabulary.encode(caption), []
    for last, token in zip([model.vocabulary.special.start, *tokens], tokens, strict=False):
        _, state = step(state, tf.constant([last]))
        cells = state["attention"].numpy()[0, 1:].reshape(side, side)
        maps.append(AttentionMap(model.vocabulary.pieces[token].strip(), cells))
    return maps
