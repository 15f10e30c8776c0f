"""A tiny `attention-tags` model, with a random tagger."""

import keras
import numpy as np
import pytest

from kerascap import Captioner
from kerascap.data import sample_scenes
from kerascap.decoders import TaggedAttentionDecoder
from kerascap.encoders import PRESETS
from kerascap.formats import EncoderSpec, Search
from kerascap.formats.calibration import Calibration
from kerascap.formats.domain import Domain
from kerascap.text import Vocabulary
from tests.small import SIZES, scrambled

NOUNS = ["dog", "fire engine", "fire", "red fire engine", "Frisbee", "oboe"]


def tagged_model():
    keras.utils.set_random_seed(0)
    vocabulary, pixels = Vocabulary.learn(["A cat.", *NOUNS], "cased", 1), PRESETS["pixels"]
    options = SIZES["attention-tags"] | {"nouns": len(NOUNS)}
    decoder = TaggedAttentionDecoder.for_vocabulary(vocabulary, pixels.shape(2), **options)
    model = Captioner(
        scrambled(decoder, 0.4),
        vocabulary,
        EncoderSpec("pixels", pixels.revision, 2),
        Search(max_length=6),
        calibration=Calibration(0.5, 0.3, 2.0, 1.0),
    )
    features, tagger = model.encoder.encode(sample_scenes(16, seed=1)), decoder.tagger
    decoder.adapt(features)
    tagger.normalization.adapt(features, slice(1))
    decoder.copy_layer.bias.assign_add([3, 3] + [0] * 4)
    rng = np.random.default_rng(0)
    for weight in tagger.projection, tagger.nouns, tagger.bias, tagger.reliability:
        weight.assign(rng.normal(size=weight.shape))
    tagger.centres.assign(rng.normal(0, 0.7, tagger.centres.shape))
    tagger.tokens.assign([(vocabulary.encode(noun) + [0, 0])[:3] for noun in NOUNS])
    pooled = features[:, 0]
    model.domain = Domain.fit(pooled, pooled)._replace(limits=np.array([0, 1.0]))
    return model


def assert_same_evidence(found, expected):
    assert expected.tags and expected.tag_reliability
    ours, theirs = ({tag: p for tag, p in x.tags if p > 1e-4} for x in (found, expected))
    assert ours == pytest.approx(theirs, abs=0.03)
    assert found[1:] == pytest.approx(expected[1:], abs=0.03)
