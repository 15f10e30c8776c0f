"""SigLIP 2 (Tschannen et al. 2025), which no reward here has seen, as a judge of captions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_text import SentencepieceTokenizer

from kerascap.encoders import PRESETS
from kerascap.encoders.checkpoints import Checkpoint
from kerascap.encoders.siglip_text import TextNetwork
from kerascap.encoders.tensors import Tensors
from kerascap.features import extract_features

_PIECES, _LENGTH = "tokenizer.model", 64
_CHECKPOINT = Checkpoint(
    "hf://google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    checksum="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    beside=(_PIECES,),
    megabytes=1501,
)
SIGLIP2 = replace(PRESETS["siglip"], checkpoint=_CHECKPOINT)


class Siglip2:
    """Its towers are laid out as SigLIP's. Its tokenizer differs, and keeps punctuation."""

    def __init__(self) -> None:
        file = _CHECKPOINT.locate("SigLIP 2")
        self._tokenizer = SentencepieceTokenizer((file.parent / _PIECES).read_bytes(), add_eos=True)
        self._tower = TextNetwork(Tensors(file))

    def cosines(self, captions: Sequence[str], photos: Sequence[Path]) -> np.ndarray:
        """[captions, photos]."""
        tokens = self._tokenizer.tokenize([caption.lower() for caption in captions])
        batches = tf.data.Dataset.from_tensor_slices(tokens.to_tensor(shape=[None, _LENGTH]))
        texts = np.concatenate(list(map(self._tower.vectors, batches.batch(16))))
        pair = texts, extract_features(photos, SIGLIP2)[:]
        texts, images = (tf.math.l2_normalize(vectors, axis=1).numpy() for vectors in pair)
        return texts @ images.T
