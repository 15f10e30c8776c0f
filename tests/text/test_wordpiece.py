import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerascap.text import Vocabulary
from kerascap.text.tokenizer import spell
from tests.special_ids import UNKNOWN

tensorflow_text = pytest.importorskip("tensorflow_text")

STEMS = ["walk", "jump", "play", "café", "कुत्ता", "look"]
CAPTIONS = [f"a {stem}{ending} 狗在" for stem in STEMS for ending in ("", "s", "ed", "ing", "'s")]


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.learn([*CAPTIONS, "ž" * 80], "wordpiece", min_count=2)


@pytest.fixture(scope="module")
def reference(vocabulary, tmp_path_factory):
    file = tmp_path_factory.mktemp("wordpiece") / "vocab.txt"
    vocabulary.save(file)
    return tensorflow_text.WordpieceTokenizer(
        str(file), unknown_token="<unk>", max_bytes_per_word=1000
    )


def test_rare_words_are_built_from_common_pieces(vocabulary):
    assert [vocabulary.tokens[i] for i in vocabulary.encode("jumping")] == ["jump", "##ing"]


@pytest.mark.parametrize("caption", ["a quixotic zebra's 4x4", "ž" * 80, "在狗 é"])
def test_new_words_are_not_unknown(vocabulary, caption):
    assert vocabulary.decode(vocabulary.encode(caption)) == caption


def test_only_a_character_never_seen_is_unknown(vocabulary):
    assert vocabulary.encode("jumpж") == [UNKNOWN]


@given(parts=st.lists(st.sampled_from([*STEMS, "ing", "ed", "'s", " ", " ", "x", "ж", "狗"])))
def test_encoding_is_tensorflow_texts(vocabulary, reference, parts):
    caption = "a " + "".join(parts)
    assert (
        vocabulary.encode(caption)
        == reference.tokenize(spell(caption)).flat_values.numpy().tolist()
    )
