import keras
import numpy as np
import pytest

from kerascap import Captioner
from kerascap.data import sample_scenes
from kerascap.data.images import load_image
from kerascap.decoders import DECODERS
from kerascap.encoders import encoder_name, encoder_revision, find_preset
from kerascap.formats.model_folder import EncoderSpec
from kerascap.formats.search import Search
from kerascap.text import SPECIALS, Vocabulary
from tests.small import SIZES, scrambled


@pytest.fixture
def captioner_on():
    """Makes an untrained model on an encoder, whose captions depend on the image."""

    def make(encoder, grid):
        keras.utils.set_random_seed(0)
        name, tokens = encoder_name(encoder), [*SPECIALS, *"abcdefgh"]
        shape = find_preset(name).shape(grid)
        decoder = scrambled(DECODERS["attention"](len(tokens), shape, **SIZES["attention"]), 0.4)
        spec = EncoderSpec(name, encoder_revision(name), grid)
        model = Captioner(decoder, Vocabulary(tokens, "word"), spec, Search(max_length=6))
        images = [load_image(scene, model.image_size) for scene in sample_scenes(8)]
        decoder.adapt(model.encoder.encode(np.stack(images)))
        return model

    return make
