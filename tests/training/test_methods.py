"""Each method through `compile` and `fit`, as a Keras user runs it."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascap import Captioner
from kerascap.critics import JointEmbedding, ValueNetwork
from kerascap.data import load_data
from kerascap.features import extract_features
from kerascap.features.batches import Batch, TrainingSet
from kerascap.layers.layout import Padded
from kerascap.rewards import REWARDS, BleuReward, CiderReward, make_reward
from kerascap.search import greedy_search, sample_captions
from kerascap.text import Vocabulary
from kerascap.training import (
    ActorCriticTrainer,
    FusedAdam,
    PPOTrainer,
    ReinforceTrainer,
    SCSTTrainer,
    Validation,
    ValueTrainer,
    XETrainer,
)
from tests.small import FROM_SCRATCH, WIDTH, mixed_batch, scrambled, small_decoder, with_siglip


def split_of(scenes, name, vocabulary):
    examples = load_data(scenes).split(name)
    features = extract_features([example.path for example in examples], "pixels")
    return TrainingSet(features, [example.captions for example in examples], vocabulary)


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["moving-average", "greedy", "leave-one-out", "actor-critic", "group"]
)
def test_each_method_raises_the_held_out_reward_from_a_weak_start(method, small_run, scenes):
    keras.utils.set_random_seed(0)
    model = Captioner.load(small_run.path("xe"))
    decoder = model.decoder
    train, test = (split_of(scenes, name, model.vocabulary) for name in ("train", "test"))
    reward = CiderReward(train.all_references(), vocabulary=model.vocabulary)
    rows = np.arange(len(test))
    held_out = Batch(test.features[rows], tf.constant(test.references(rows)))

    def held_out_reward():
        noise = tf.random.stateless_uniform([len(test), 20, 14], [0, 0])
        return np.mean(reward(sample_captions(*decoder.start(held_out.features), noise), held_out))

    def fit(trainer, rate, epochs):
        trainer.compile(keras.optimizers.Adam(rate))
        return trainer.fit(train.batches(20).repeat(epochs), verbose=0, shuffle=False).history

    before = held_out_reward()
    if method == "actor-critic":
        value = ValueNetwork(decoder.vocabulary_size, decoder.feature_shape, units=16)
        fit(ValueTrainer(decoder, value, reward), 1e-2, 5)
        assert held_out_reward() == before  # fitting the critic leaves the policy alone
        trainer = ActorCriticTrainer(decoder, value, reward)
    else:
        kind = {"moving-average": ReinforceTrainer, "group": PPOTrainer}.get(method, SCSTTrainer)
        trainer = kind(decoder, reward, baseline=method)
    logs = fit(trainer, 3e-3, 10)
    assert held_out_reward() > 1.15 * before
    assert {"reward", "baseline", "advantage", "entropy", "length"} <= set(logs)


@pytest.mark.slow
@pytest.mark.parametrize("name", FROM_SCRATCH)
@pytest.mark.parametrize("reward_name", REWARDS)
@pytest.mark.usefixtures("small_nouns")
def test_every_method_takes_every_reward_and_decoder(name, reward_name):
    captions = [["a b cat", "a b dog elk"], ["elk dog"], ["b b a"]]
    vocabulary = Vocabulary.learn(sum(captions, []), min_count=1)
    data = TrainingSet(np.zeros((3, WIDTH)), captions, vocabulary)
    decoder = small_decoder(name, spread=0.2)  # unsure enough for its samples to differ
    embedding = scrambled(JointEmbedding(9, [WIDTH], units=8))
    reward, options = make_reward({reward_name: 1.0}, data, decoder, embedding), {"max_length": 4}
    for trainer in (
        ReinforceTrainer(decoder, reward, **options),
        SCSTTrainer(decoder, reward, baseline="greedy", **options),
        SCSTTrainer(decoder, reward, **options),
        ActorCriticTrainer(decoder, ValueNetwork(9, [WIDTH], units=4), reward, **options),
        PPOTrainer(decoder, reward, updates=2, **options),
    ):
        before = decoder.output_layer.kernel.numpy()
        trainer.compile(keras.optimizers.SGD(0.1))
        assert np.isfinite(trainer.train_step(with_siglip(mixed_batch()))["loss"])
        assert 0 < np.abs(decoder.output_layer.kernel.numpy() - before).max() < np.inf


@pytest.mark.slow
def test_keras_callbacks_can_monitor_validation(small_run, scenes):
    model = Captioner.load(small_run.folder)
    train, val = (split_of(scenes, name, model.vocabulary) for name in ("train", "val"))
    references = [example.captions for example in load_data(scenes).split("val")]
    trainer = XETrainer(model.decoder)
    trainer.compile(FusedAdam(0.0))
    stop = keras.callbacks.EarlyStopping("val_cider", mode="max", patience=1)
    callbacks = [Validation(model, val.features, references), stop]
    history = trainer.fit(
        train.batches(20), epochs=9, callbacks=callbacks, verbose=0, shuffle=False
    ).history
    assert history["val_cider"] == [small_run.state.best["val_cider"]] * 2


@pytest.mark.slow
def test_the_greedy_baseline_is_the_test_time_decode_and_the_step_is_one_graph():
    decoder, batch = small_decoder("merge"), mixed_batch()
    decoder.layout = Padded  # what a GPU is given
    expected = BleuReward()(greedy_search(*decoder.start(batch.features), 6)[:, None], batch)
    trainer = SCSTTrainer(decoder, BleuReward(), "greedy", samples=1, max_length=6)
    np.testing.assert_allclose(trainer.baselines(None, batch), expected)

    trainer.compile(FusedAdam(0.01))
    step = tf.function(trainer.train_step).get_concrete_function(batch)
    assert "PyFunc" not in str(step.graph.as_graph_def())
    assert np.isfinite(step(batch)["loss"])


@pytest.mark.parametrize("share", [0.0, 0.3])
def test_label_smoothing_spreads_its_share_over_the_words_alone(share):
    decoder, batch = small_decoder("merge", dropout=0.0), mixed_batch()
    scored = decoder.scored(batch.references).numpy()
    probs, words = (
        tf.nn.softmax(decoder(*batch[:2])).numpy()[scored],
        batch.references.numpy()[scored],
    )
    targets = (1 - share) * np.eye(9)[words] + share * np.array([0] * 4 + [1 / 5] * 5)
    before = decoder.output_layer.bias.numpy()
    trainer = XETrainer(decoder, share)
    trainer.compile(keras.optimizers.SGD(1.0))
    loss = float(trainer.train_step(batch)["loss"])
    moved = decoder.output_layer.bias.numpy() - before
    np.testing.assert_allclose(moved, (targets - probs).mean(axis=0), atol=1e-6)
    assert loss == pytest.approx(-np.log(probs[np.arange(len(words)), words]).mean(), rel=1e-5)


def test_xla_is_never_switched_on():
    trainer = XETrainer(small_decoder())
    trainer.compile("adam", jit_compile="auto")
    assert trainer.jit_compile is False
    with pytest.raises(ValueError, match="XLA"):
        trainer.compile("adam", jit_compile=True)
