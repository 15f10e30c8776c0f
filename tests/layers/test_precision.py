"""Training in bfloat16, against float32."""

import itertools
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascap.decoders import DECODERS
from kerascap.encoders.siglip_text import SiglipText
from kerascap.layers import onednn
from kerascap.layers.onednn import has_bfloat16
from kerascap.layers.precision import batch_matmul, matmul, precision, training_step
from kerascap.layers.replay import blank_activations, replayed_log_probs
from kerascap.search import sample_captions
from kerascap.training import SCSTTrainer, XETrainer
from tests.small import FROM_SCRATCH, SIZES, WIDTH, mixed_batch, scrambled, small_decoder
from tests.small_smolvlm import batch_of_texts, small_smolvlm

pytestmark = pytest.mark.skipif(not has_bfloat16(), reason="needs bfloat16 products")


def assert_rounded(found, expected, most):
    found, expected = (np.concatenate([np.ravel(x) for x in one]) for one in (found, expected))
    assert 0 < np.linalg.norm(found - expected) < most * np.linalg.norm(expected)


def with_gradients(times, weights, a, b):
    """It rounds only in a graph."""
    with training_step(True), tf.GradientTape() as tape:
        tape.watch([a, b])
        y = times(a, b)
        total = tf.reduce_sum(y * weights)
    return [y, *tape.gradient(total, [a, b])]


def update_of(trainer, batch):
    """The gradient of one step."""
    trainer.compile(keras.optimizers.SGD(1.0))
    before = [weight.numpy() for weight in trainer.learners()]
    tf.function(trainer.train_step, autograph=False)(batch)
    return [old - weight.numpy() for old, weight in zip(before, trainer.learners(), strict=True)]


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("sizes", [(3, 5, 7), (70, 130, 300), (130, 8, 9), (1, 40, 1)])
@pytest.mark.parametrize("rows_known", [True, False])
def test_a_product_and_its_gradients(flags, sizes, rows_known):
    random, (rows, inner, columns) = np.random.default_rng(0), sizes
    a, b, weights = (
        random.normal(size=shape).astype("f4")
        for shape in ((rows, inner), (inner, columns), (rows, columns))
    )
    pair = [tf.constant(x.T if flag else x) for x, flag in zip((a, b), flags, strict=True)]

    results = partial(with_gradients, lambda a, b: matmul(a, b, *flags), weights)
    shapes = [pair[0].shape if rows_known else [None, None], pair[1].shape]
    fast = tf.function(results, list(map(tf.TensorSpec, shapes)), autograph=False)
    assert_rounded(fast(*pair), results(*pair), 0.02)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_product_of_stacks_and_its_gradients(transpose):
    a, b, weights = (
        tf.random.stateless_normal([3, 2, *shape], [0, shape[0]])
        for shape in ((5, 8), (9, 8) if transpose else (8, 9), (5, 9))
    )
    results = partial(with_gradients, partial(batch_matmul, transpose_b=transpose), weights)
    assert_rounded(tf.function(results, autograph=False)(a, b), results(a, b), 0.02)


def test_onednn_sees_few_shapes_as_it_keeps_memory_for_each(monkeypatch):
    def own_rows(a, b, *flags):
        return tf.fill([tf.shape(a)[0], 1], tf.cast(tf.shape(a)[0], tf.float32))

    monkeypatch.setattr(onednn, "product", own_rows)

    @tf.function(input_signature=[tf.TensorSpec([None, 1])], autograph=False)
    def rows_multiplied(x):
        with training_step(True):
            return matmul(x, tf.ones([1, 1]))[0, 0]

    assert len({float(rows_multiplied(tf.ones([n, 1]))) for n in range(1, 1000, 3)}) < 40


@pytest.mark.parametrize("name", FROM_SCRATCH)
def test_a_cross_entropy_step_of_each_small_decoder(name):
    def update(dtype):
        with precision(dtype):
            return update_of(XETrainer(small_decoder(name)), mixed_batch())

    assert_rounded(update("bfloat16"), update("float32"), 0.1)


@pytest.mark.parametrize("name", ["policy", "attention"])
def test_an_scst_step_rolls_out_with_the_weights_of_the_moment(name):
    def reward(samples, batch):
        return tf.reduce_sum(tf.cast(samples == 4, tf.float32), axis=2)

    def updates(dtype):
        batch = mixed_batch()
        with precision(dtype):
            trainer = SCSTTrainer(small_decoder(name), reward, samples=3, max_length=4)
        trainer.compile(keras.optimizers.SGD(1.0))
        step = tf.function(trainer.train_step, autograph=False)
        step(batch)
        before = [weight.numpy() for weight in scrambled(trainer.decoder, seed=1).trainable_weights]
        step(batch)
        return [old - w.numpy() for old, w in zip(before, trainer.learners(), strict=True)]

    assert_rounded(updates("bfloat16"), updates("float32"), 0.1)


@pytest.mark.parametrize("name", ["attention", "transformer"])
def test_the_gradient_of_samples_that_attend_to_a_grid(name):
    decoder = scrambled(DECODERS[name](9, [5, WIDTH], **SIZES[name]))

    def gradients(log_probs):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(log_probs())
        return list(map(tf.convert_to_tensor, tape.gradient(total, decoder.trainable_weights)))

    @tf.function(input_signature=[tf.TensorSpec([None, 5, WIDTH])], autograph=False)
    def both(features):
        noise = tf.random.stateless_uniform([tf.shape(features)[0], 6, 5], [0, 0])
        with training_step(True):
            kept = blank_activations(decoder)
            samples = sample_captions(*decoder.start(features), noise, 1.0, kept)
            plain = partial(decoder.log_probs, features, samples)
            replay = partial(replayed_log_probs, decoder, features, samples, kept)
            rounded = gradients(replay if kept else plain)
        return rounded, gradients(plain)

    rounded, plain = both(tf.random.stateless_normal([3, 5, WIDTH], [0, 0]))
    for weight, found, expected in zip(decoder.trainable_weights, rounded, plain, strict=True):
        if "kernel" in weight.name:
            assert_rounded([found], [expected], 0.1)
    # A device's share of a batch may be empty.
    assert not any(map(np.any, both(tf.zeros([0, 5, WIDTH]))[0]))


def test_a_step_of_smolvlm(smolvlm_folder):
    def update(dtype):
        with precision(dtype):
            decoder, vocabulary = small_smolvlm(smolvlm_folder)
            trainer = XETrainer(scrambled(decoder, 0.2))
        return update_of(
            trainer, batch_of_texts([["a red dog", "a cat"], ["a circle"]], vocabulary)
        )

    assert_rounded(update("bfloat16"), update("float32"), 0.15)


@pytest.mark.parametrize("texts", [["a red dog", "A cat."], []])
def test_siglips_text_tower(siglip_folder, texts):
    def vectors(dtype):
        with precision(dtype):
            tower = SiglipText(siglip_folder / "model.safetensors")
        return tf.function(tower.__call__, autograph=False)(tf.constant(texts, tf.string))

    if texts:
        assert_rounded(vectors("bfloat16"), vectors("float32"), 0.1)
    else:  # a device's share of a batch may be empty
        assert len(vectors("bfloat16")) == 0
