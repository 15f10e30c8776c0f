import numpy as np
import pytest
import tensorflow as tf

from kerascap.metrics.endings import repeats
from kerascap.search import beam_search, greedy_search
from kerascap.search.repeats import RepeatBlocker
from kerascap.text import SPECIALS, Vocabulary, tokenize
from kerascap.text.repeats import repeating_tokens

TOKENS = [*SPECIALS, "a", "A", "hot", "dog", "and", "gir", "##affe", "##l", "##,", "в", "##оде"]
PIECES = Vocabulary(TOKENS, "wordpiece")


def blocked_after(text, vocabulary=PIECES):
    def step(state, tokens):
        return tf.zeros([1, len(vocabulary)]), state

    step, state = RepeatBlocker(vocabulary, 12).start(step, {"image": tf.constant([0])})
    for token in ["<start>", *text.split()]:
        logits, state = step(state, tf.constant([vocabulary.tokens.index(token)]))
    return " ".join(np.array(vocabulary.tokens)[logits[0].numpy() < 0])


@pytest.mark.parametrize(
    ("written", "blocked"),
    [
        ("", ""),
        ("a hot", "hot"),
        ("A", "a A"),
        ("dog ##,", "dog"),
        ("A hot dog and a hot", "hot dog"),
        ("a gir ##affe and a gir ##affe", "and"),
        ("a gir ##affe and a gir ##l", ""),
        ("a gir ##affe and a gir", "gir"),  # the second giraffe can still be spelt
        ("в", ""),
    ],
)
def test_what_is_blocked(written, blocked):
    assert blocked_after(written) == blocked


def test_whole_words_are_blocked_in_any_script():
    assert blocked_after("в", Vocabulary([*SPECIALS, "в", "воде"])) == "в"


@pytest.mark.parametrize("beam", [None, 3])
def test_a_model_that_stutters_cannot(beam):
    vocabulary = Vocabulary([*SPECIALS, "a", "b", "c", "d"])
    logits = np.random.default_rng(0).normal(size=(30, 8, 8)).astype("f4")
    logits[:, :, :4] = [-1e9, -1e9, -3, -1e9]

    def step(state, tokens):
        return tf.gather_nd(logits, tf.stack([state["image"], tokens], 1)), state

    def repeating(*start):
        tokens = beam_search(*start, 14, beam, 1.0)[0] if beam else greedy_search(*start, 14)
        return sum(repeats(tokenize(vocabulary.decode(row))) for row in tokens.numpy())

    plain = step, {"image": tf.range(30)}
    assert repeating(*plain) > 20
    assert repeating(*RepeatBlocker(vocabulary, 14).start(*plain)) == 0


CHINESE = Vocabulary.learn(["一只狗在草地上慢跑。"], "cased", 1)


@pytest.mark.parametrize(
    ("written", "blocked"),
    [
        ("慢", ""),  # 慢慢 is a word
        ("草地草", "地"),
        ("一只狗在一只", ""),  # a pair is one word, and may come again
        ("在草地上跑在草地", "上"),
    ],
)
def test_a_script_without_spaces_has_its_own_rule(written, blocked):
    tokens = CHINESE.encode(written)
    found = blocked_after(" ".join(CHINESE.tokens[token] for token in tokens), CHINESE)
    assert found.replace("##", "") == blocked
    assert CHINESE.decode(repeating_tokens(CHINESE, tokens)) == blocked
    assert not repeats(tokenize(written)) and repeats(tokenize(written + blocked)) == bool(blocked)


def test_the_rule_in_python_blocks_the_same_tokens():
    random = np.random.default_rng(0)
    for choices in [TOKENS[4:]] * 10 + [["a", "A", "gir", "##l", "##,"]] * 20:
        written = random.choice(choices, random.integers(0, 11)).tolist()
        found = sorted(repeating_tokens(PIECES, list(map(TOKENS.index, written))))
        assert " ".join(TOKENS[token] for token in found) == blocked_after(" ".join(written))
