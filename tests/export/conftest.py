import keras
import pytest

from kerascap import Captioner
from kerascap.data import sample_scenes
from kerascap.decoders import DECODERS
from kerascap.encoders import PRESETS
from kerascap.formats.model_folder import EncoderSpec
from kerascap.formats.search import Search
from kerascap.text import SPECIALS, Vocabulary
from tests.small import SIZES, scrambled
from tests.special_ids import END

TOKENS = [*SPECIALS, "a", "dog", "'s", "un", "##believ", "##able", "né", "犬", "##が", "<b>", "red"]


@pytest.fixture(scope="session")
def random_model():
    """Makes an untrained word-piece model whose captions depend on the image and vary in length."""

    def make(decoder="policy", grid=0, seed=0):
        keras.utils.set_random_seed(seed)
        shape = PRESETS["pixels"].shape(grid)
        network = scrambled(DECODERS[decoder](len(TOKENS), shape, **SIZES[decoder]), 0.4, seed)
        network.output_layer.bias.assign_add([0.5 * (n == END) for n in range(len(TOKENS))])
        spec = EncoderSpec("pixels", PRESETS["pixels"].revision, grid)
        model = Captioner(network, Vocabulary(TOKENS, "wordpiece"), spec, Search(max_length=8))
        network.adapt(model.encoder.encode(sample_scenes(16, seed=1)))
        return model

    return make
