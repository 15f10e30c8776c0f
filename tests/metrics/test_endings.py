import pytest

from kerascap.metrics.endings import dangles, repeats
from kerascap.text import tokenize


@pytest.mark.parametrize(
    "ending",
    [
        *("with a", "with a.", "in the", "and", "in front of", "next to", "holding its", "on an"),
        *("is sitting on", "is standing in", "playing with", "looking at", "surrounded by", "is"),
        *("with a ball in", "with a ball on", "walking on", "playing in", "in a red shirt and"),
    ],
)
def test_dangling(ending):
    assert dangles(tokenize(f"a dog {ending}"))


@pytest.mark.parametrize(
    "caption",
    [
        *("a crowd looks on", "people are looking on", "a man with a red hat on", "a bus goes by"),
        *(
            "fans cheer them on",
            "a boy without a t-shirt on",
            "a dog jumps in",
            "a boy is diving in",
            "a man walking by",
        ),
        *("a dog runs around", "a dog lies down", "a man next to her", "a toy to play with"),
        *("the letter a", "a dog in the snow", "a sofa", "一只狗", ""),
    ],
)
def test_complete(caption):
    assert not dangles(tokenize(caption))


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a a dog", True),
        ("a red car and a red car", True),
        ("a red car and a red bus", False),
        ("", False),
    ],
)
def test_repeats(caption, expected):
    assert repeats(caption.split()) is expected
