"""Where a trained decoder's new words start from."""

import numpy as np

from kerascap.features.batches import TrainingSet
from kerascap.text import SPECIALS, Vocabulary
from kerascap.training.new_words import alignment, with_new_words
from tests.small import WIDTH, small_decoder


def test_a_word_is_aligned_with_the_one_that_is_said_of_the_same_images():
    old = (np.random.default_rng(0).random((200, 6)) < 0.3).astype("f4")
    old[:, 0] = 1  # as "a" is said of every image
    order = [3, 0, 5, 1]
    found = alignment(old, np.pad(old[:, order], [(0, 0), (0, 1)]))
    assert found.argmax(axis=1).tolist() == [*order, 0]
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)


def test_old_words_stay_and_a_known_word_in_another_case_starts_as_that_word():
    start = small_decoder("attention")
    vocabulary = Vocabulary([*SPECIALS, *"abcdeBxy"], "cased")
    features = np.random.default_rng(0).normal(size=(6, WIDTH)).astype("f4")
    grown = with_new_words(start, TrainingSet(features, [["a B x y y y"]] * 6, vocabulary))
    vectors, kernel = grown.word_vectors(), grown.output_layer.kernel.numpy()
    np.testing.assert_array_equal(vectors[:9], start.word_vectors())
    np.testing.assert_array_equal(kernel[:, :9], start.output_layer.kernel)
    np.testing.assert_array_equal(kernel[:, 9], kernel[:, 5])
    assert np.abs(vectors[10] - vectors[11]).max() > 0.1
    assert grown.output_layer.bias[11] > grown.output_layer.bias[10] + 0.5
