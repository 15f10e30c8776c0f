import numpy as np
import pytest
import tensorflow as tf

from kerascap.features.batches import Batch, TrainingSet
from kerascap.rewards import make_reward
from kerascap.text import Vocabulary


@pytest.mark.parametrize(
    "text",
    [
        'A man\'s T-shirt says "U.S. Open", in red.',
        "Ein Hund (schwarz) läuft über die Straße!",
        "C’est l'été : un chien ?",
        "一只狗在草地上跑。",
        "एक कुत्ता दौड़ रहा है।",
        "สุนัข วิ่ง in 東京",
        "A .22 rifle.",
        "A sign: <end> ## 3.5% 👍🏽",
    ],
)
def test_a_caption_comes_back_as_it_was_written(text, tmp_path):
    Vocabulary.learn([text], "cased", 1).save(tmp_path / "vocab.txt")
    vocabulary = Vocabulary.load(tmp_path / "vocab.txt", "cased")
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_a_mark_is_a_token_of_its_own_and_joins_the_word_before_it():
    vocabulary = Vocabulary.learn(["A dog 's ball .", "A dog."], "cased", 1)
    assert vocabulary.tokens[4:] == ("##.", "A", "dog", "##'s", "ball")


@pytest.mark.parametrize("name", ["cider", "bleu4", "rouge"])
def test_a_reward_is_that_of_the_lower_case_words(name):
    references = [["A dog runs, fast.", "a Dog and a yak"], ["A cat runs.", "a cat and a gnu."]]
    samples = ["a Dog runs.", "A cat and, a dog"]
    known = ["A a dog Dog cat runs and, fast."]

    def rewards(tokenizer):
        vocabulary = Vocabulary.learn(known, tokenizer, 1)
        data = TrainingSet(np.zeros((2, 1)), references, vocabulary)
        drawn = TrainingSet(np.zeros((2, 1)), [samples] * 2, vocabulary).references(np.arange(2))
        batch = Batch(tf.zeros([2, 1]), tf.constant(data.references(np.arange(2))))
        return make_reward({name: 1}, data, None)(tf.constant(drawn), batch).numpy().sum(-1)

    assert rewards("word").max() > 0.1
    np.testing.assert_allclose(rewards("cased"), rewards("word"), atol=1e-5)
