"""From SigLIP's vectors of the nouns to those that are shipped, and each noun's bias."""

from collections.abc import Sequence

import numpy as np

from .candidates import Rules
from .wordnet import WordNet

_STEP = 0.003  # rounding to it leaves a cosine of 0.9997, and 4 MB once compressed
_CENTRING = 0.85
_EVERYDAY = 0.01  # for each factor of e in a word's uses, so that "dog" beats "cur"
# A person must not be tagged as an ape, so these nouns need a clear lead.
_PRIMATES, _LEAD = "primate.2", 0.08


def stored_arrays(
    wordnet: WordNet, words: Sequence[str], texts: np.ndarray, mean_photo: np.ndarray
) -> dict[str, np.ndarray]:
    """What `shipped_nouns` reads, from the words' unit vectors [words, width].

    All texts' vectors share a large part, and so do all photos'. With those parts, vague words are
    near every photo. So the texts' mean is taken from the vectors, and the photos' by the bias.
    """
    vectors = texts - texts.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    step = np.maximum(_STEP, np.abs(vectors).max(axis=0) / 127)
    primates = wordnet.find(_PRIMATES)
    senses = list(map(Rules(wordnet).seen_senses, words))
    uses = np.array([sum(sense.uses for sense in own) for own in senses])
    is_primate = np.array(
        [any(primates & wordnet.ancestors(s.synset) for s in own) for own in senses]
    )
    bias = _EVERYDAY * np.log1p(uses) - _LEAD * is_primate - _CENTRING * vectors @ mean_photo
    return {
        "steps": np.rint(vectors / step).astype(np.int8),
        "step": step.astype(np.float32),
        "bias": bias.astype(np.float32),
        "reliability": np.zeros(len(words), np.float32),
    }
