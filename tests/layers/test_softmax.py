import numpy as np
import tensorflow as tf

from kerascap.layers.softmax import word_log_probs, word_log_probs_and_means


def test_it_equals_log_softmax_in_values_and_gradients():
    logits = tf.constant(np.random.default_rng(0).normal(0, 3, (4, 7)), tf.float32)
    positions, words = tf.constant([0, 0, 0, 2, 3]), tf.constant([1, 1, 6, 0, 5])
    weights = tf.constant([0.5, -1.0, 2.0, 0.0, 3.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        fast = word_log_probs(logits, positions, words) * weights
        plain = tf.gather_nd(tf.nn.log_softmax(logits), tf.stack([positions, words], 1)) * weights
    np.testing.assert_allclose(fast, plain, atol=1e-5)
    np.testing.assert_allclose(tape.gradient(fast, logits), tape.gradient(plain, logits), atol=1e-6)


def test_with_means_it_equals_log_softmax_in_values_and_gradients():
    logits = tf.constant(np.random.default_rng(0).normal(0, 30, (4, 7)), tf.float32)
    positions, words = tf.constant([[0, 0, 0], [2, 3, 3]]), tf.constant([[1, 1, 6], [0, 5, 2]])
    shares = np.array([0, 0, 0.25, 0.25, 0, 0.25, 0.25], np.float32)
    weights = tf.constant(np.random.default_rng(1).normal(size=(2, 2, 3)), tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        fast = tf.stack(word_log_probs_and_means(logits, positions, words, shares)) * weights
        every = tf.gather(tf.nn.log_softmax(logits), positions)
        own, means = tf.gather(every, words, batch_dims=2), tf.reduce_sum(every * shares, -1)
        plain = tf.stack([own, means]) * weights
    np.testing.assert_allclose(fast, plain, atol=1e-4)
    gradients = (tf.convert_to_tensor(tape.gradient(x, logits)) for x in (fast, plain))
    np.testing.assert_allclose(*gradients, atol=1e-5)
