"""How far a run's data lies from the model that it starts from."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kerascap.data import Example
from kerascap.decoders import Decoder
from kerascap.runs.corpus import Corpus
from kerascap.runs.feature_source import FeatureSource
from kerascap.runs.fine_tuning import Distance
from kerascap.runs.plan import Plan
from kerascap.runs.stages import first_model
from kerascap.text import Vocabulary, tokenize
from kerascap.text.repeats import is_unspaced

_IMAGES, _AT_ONCE = 16, 4
_MOST_NATS = 8.0  # that a token counts for, so that a few names are no new language


def measure_distance(
    plan: Plan, vocabulary: Vocabulary, examples: Sequence[Example], source: FeatureSource
) -> Distance:
    """On some of `examples`. The figures are rounded, so that all workers agree."""
    some = examples[:: -(-len(examples) // _IMAGES)]
    features, _ = source.features(plan, (some, some))
    corpus = Corpus.of(plan, vocabulary, (some, some), (features, features))
    decoder = first_model(plan.model, corpus, for_xe=True, learning=False).decoder
    nats = 0.0
    for batch in corpus.train.batches(_AT_ONCE):
        tokens = batch.references
        losses = tf.minimum(-decoder.log_probs(batch.features_for(decoder), tokens), _MOST_NATS)
        unknown = decoder.caption_mask(tokens) & ~decoder.scored(tokens)
        nats += np.sum(losses + _MOST_NATS * tf.cast(unknown, tf.float32))
    words = sum(word_count(text) for example in some for text in example.captions)
    return Distance(round(float(nats / words), 1), round(_shift(decoder, features[:]), 1))


def word_count(caption: str) -> float:
    """With its end. In a script without spaces, a word has about two characters."""
    return 1 + sum(0.5 if is_unspaced(word) else 1 for word in tokenize(caption))


def _shift(decoder: Decoder, features: np.ndarray) -> float:
    """The square of the normalised pooled vectors' mean, less what chance adds to it."""
    pooled = features[:, 0] if features.ndim > 2 else features
    x = decoder.normalization(pooled.astype(np.float32)).numpy()
    return float(np.mean(x.mean(axis=0) ** 2 - x.var(axis=0) / max(len(x) - 1, 1)))
