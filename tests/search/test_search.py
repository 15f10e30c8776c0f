"""Searches on a model that is a table: the next word depends on the image and the last word."""

import math

import numpy as np
import pytest
import tensorflow as tf

from kerascap.search import Lookahead, beam_search, greedy_search, sample_captions
from tests.small import every_caption
from tests.special_ids import END, START

A, B, C = 4, 5, 6


def table_model(*images):
    """Each image is {last word: {next word: probability}}."""
    logits = np.full((len(images), 7, 7), -1e9, np.float32)
    for number, image in enumerate(images):
        for last, row in image.items():
            for word, probability in row.items():
                logits[number, last, word] = math.log(probability)

    def step(state, tokens):
        return tf.gather_nd(logits, tf.stack([state["image"], tokens], 1)), state

    return step, {"image": tf.range(len(images))}


def random_image(seed):
    rng = np.random.default_rng(seed)
    return {
        w: dict(zip((END, A, B, C), rng.dirichlet([1] * 4), strict=True)) for w in (START, A, B, C)
    }


def probability(image, caption):
    return math.prod(image[a].get(b, 0) for a, b in zip([START, *caption], caption, strict=False))


# The likeliest first word leads to the less likely caption.
TRAP = {START: {A: 0.6, B: 0.4}, A: {C: 0.55, END: 0.45}, B: {END: 1.0}, C: {END: 1.0}}
ENDLESS = {START: {A: 1.0}, A: {A: 0.9, B: 0.1}, B: {A: 1.0}}


def test_greedy_falls_into_the_trap_and_a_beam_does_not():
    model = table_model(TRAP, ENDLESS)
    assert greedy_search(*model, 4).numpy().tolist() == [[A, C, END, 0], [A] * 4]
    tokens, log_probs = beam_search(*model, 4, 2)
    assert tokens.numpy().tolist() == [[B, END, 0, 0], [A] * 4]  # the second is cut, not lost
    np.testing.assert_allclose(np.exp(log_probs), [0.4, 0.9**3], rtol=1e-5)


def test_length_normalisation_lets_the_longer_caption_win():
    assert beam_search(*table_model(TRAP), 4, 3, 1.0)[0].numpy().tolist() == [[A, C, END, 0]]


def test_beam_1_is_greedy():
    model = table_model(*map(random_image, range(20)))
    np.testing.assert_array_equal(beam_search(*model, 6, 1, 0.7)[0], greedy_search(*model, 6))


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_beam_wider_than_the_vocabulary_finds_the_best_caption(penalty):
    images = [random_image(seed) for seed in range(8)]
    found, _ = beam_search(*table_model(*images), 3, 64, penalty)
    for image, tokens in zip(images, found.numpy().tolist(), strict=True):
        scores = {
            tuple(caption): math.log(probability(image, caption)) / len(caption) ** penalty
            for caption in every_caption((A, B, C), 3)[1:]
        }
        assert tuple(filter(None, tokens)) == max(scores, key=scores.get)


def test_no_search_gives_an_empty_caption():
    model = table_model({START: {END: 0.9, A: 0.1}, A: {END: 1.0}})
    assert greedy_search(*model, 3).numpy().tolist() == [[A, END, 0]]
    assert beam_search(*model, 3, 3)[0].numpy().tolist() == [[A, END, 0]]


def test_samples_follow_each_images_distribution():
    images = [random_image(0), TRAP]
    noise = tf.random.stateless_uniform([2, 20_000, 3], [0, 0])
    samples = sample_captions(*table_model(*images), noise).numpy()
    for image, drawn in zip(images, samples, strict=True):
        for caption in every_caption((A, B, C), 3):
            share = (drawn == np.pad(caption, (0, 3 - len(caption)))).all(axis=1).mean()
            expected = probability(image, caption)
            assert abs(share - expected) <= 4 * math.sqrt(expected / 20_000)


def test_extreme_noise_draws_no_impossible_word():
    noise = tf.constant([[[0.0] * 3, [1 - 2**-24] * 3]])
    assert sample_captions(*table_model(TRAP), noise).numpy().tolist() == [
        [[B, END, 0], [A, END, 0]]
    ]


def test_a_large_vocabulary_is_sampled_as_by_its_whole_cumulative_distribution():
    random = np.random.default_rng(0)
    probs = random.random((2, 300)) * (random.random((2, 300)) < 0.5)
    probs[:, :70] = probs[:, 128:192] = probs[:, 250:] = 0
    logits = tf.math.log(tf.constant(probs, tf.float32))
    noise = np.r_[0, random.random(500), 1 - 2**-24].astype("float32")
    drawn = sample_captions(
        lambda state, _: (tf.gather(logits, state["image"]), state),
        {"image": tf.range(2)},
        tf.constant(np.tile(noise[:, None], [2, 1, 1])),
    )
    for own, words in zip(probs, drawn[:, :, 0].numpy(), strict=True):
        sums = own.cumsum()
        assert words.tolist() == np.searchsorted(sums, (1 - noise) * sums[-1]).tolist()


def critic_that_likes(word, images, weight):
    def step(state, tokens):
        seen = tf.maximum(state["seen"], tf.cast(tokens == word, tf.float32))
        return seen, {"seen": seen}

    return Lookahead(step, {"seen": tf.zeros([images])}, weight)


def test_lookahead_follows_the_value_and_weight_1_ignores_it():
    found, _ = beam_search(*table_model(TRAP), 4, 2, 0.0, critic_that_likes(C, 1, 0.5))
    assert found.numpy().tolist() == [[A, C, END, 0]]
    model = table_model(*map(random_image, range(20)))
    ahead, _ = beam_search(*model, 6, 2, 0.5, critic_that_likes(C, 20, 1.0))
    np.testing.assert_array_equal(ahead, beam_search(*model, 6, 2, 0.5)[0])


def test_a_finished_beam_keeps_its_value():
    image = {START: {A: 0.7, B: 0.3}, A: {C: 1.0}, B: {END: 1.0}, C: {END: 1.0}}
    found, _ = beam_search(*table_model(image), 4, 2, 0.0, critic_that_likes(B, 1, 0.3))
    assert found.numpy().tolist() == [[B, END, 0, 0]]
