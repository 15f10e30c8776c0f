"""A photo's tags, as the confidence reads them."""

from typing import Any

import tensorflow as tf

from kerascap.layers.network import Tensors


def tag_evidence(logits: tf.Tensor, tokens: Any, reliability: Any, count: int) -> Tensors:
    """The `count` likeliest nouns of `logits` [images, nouns], under the names of `Evidence`.

    Args:
        tokens: each noun's padded token ids, [nouns, length].
        reliability: each noun's, [nouns].
    """
    probabilities = tf.nn.softmax(logits)
    best = tf.math.top_k(probabilities, min(count, logits.shape[1]))
    return {
        "tags": tf.gather(tokens, best.indices),
        "tag_probabilities": best.values,
        "tag_reliability": tf.reduce_sum(probabilities * reliability, axis=1),
    }
