from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerascap import Captioner, Settings, train
from kerascap.data import sample_scenes
from kerascap.errors import InputError
from kerascap.export import export_saved_model, export_tflite
from kerascap.formats import model_folder
from kerascap.inference import open_model
from kerascap.layers.decoder import Decoder
from kerascap.layers.weights import started_words, with_vocabulary_size
from tests.old_ops import newer_ops
from tests.tagged import assert_same_evidence, tagged_model

SCENES = list(sample_scenes(3))


@pytest.fixture(scope="module")
def model():
    return tagged_model()


def test_copying_adds_to_writing_also_where_tags_offer_one_token(model):
    decoder, hidden = model.decoder, np.random.default_rng(0).normal(size=(1, 6)).astype("f4")
    expected = np.exp(Decoder._logits(decoder, tf.constant(hidden)).numpy()[0])
    expected[[5, 7]] += np.exp(1) + np.exp(-2), np.exp(0.5)
    found = decoder._logits(tf.concat([hidden, [[1, 0.5, -2]], [[5.0, 7, 5]]], axis=1))
    np.testing.assert_allclose(np.exp(found[0]), expected, rtol=1e-4)


def test_a_noun_that_it_cannot_write_is_copied_whole():
    model = tagged_model()
    decoder = model.decoder
    decoder.output_layer.bias.assign([-30.0] * decoder.vocabulary_size)
    decoder.tagger.bias.assign([0, 0, 0, 90, 0, 0])
    assert model.caption(SCENES[0], beam=1).startswith("red fire engine")


def test_the_steps_are_the_teacher_forced_pass(model):
    features = tf.constant(model.encode_images(SCENES))
    tokens = [*model.vocabulary.encode("A red fire engine"), model.vocabulary.special.end]
    forced = model.decoder(features, tf.constant([[tokens]] * 3))[:, 0]
    step, state = model.decoder.start(features)
    for time, token in enumerate([model.vocabulary.special.start, *tokens[:-1]]):
        logits, state = step(state, tf.fill([3], token))
        np.testing.assert_allclose(logits, forced[:, time], rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("export", [export_tflite, export_saved_model])
def test_an_export_has_its_captions_and_confidence(model, export, tmp_path):
    out = export(model, tmp_path / ("m.tflite" if export is export_tflite else "m"))
    assert export is export_tflite or not newer_ops(out)
    opened = open_model(out)
    for scene in SCENES:
        caption, evidence = model.describe(scene), model.evidence(scene)
        assert opened.describe(scene) == (caption.text, pytest.approx(caption.score, abs=0.02))
        assert_same_evidence(opened.evidence(scene), evidence)
        assert evidence.named(caption.text) > 0.1 and 0 < evidence.familiarity < 1
        expected = pytest.approx(model.confidence(caption, scene), abs=0.01)
        assert opened.confidence(caption, scene) == expected
        if export is export_saved_model:
            file = tf.io.encode_png(scene).numpy()
            served = opened.run("serving_default", image_bytes=[file, b"no image"])
            assert served["confidence"].tolist() == [expected, 0]
            assert set(served) == {"caption", "score", "confidence", "error"}


@pytest.mark.slow
def test_fine_tuning_learns_new_words_and_leaves_the_tagger(model, scenes, tmp_path):
    model.save(tmp_path / "start")
    settings = Settings(scenes, init=tmp_path / "start", epochs=3, rl_epochs=1, learning_rate=0.02)
    tuned = Captioner.load(train(settings, tmp_path / "run").folder)
    assert not set(tuned.caption(SCENES[0]).split()) <= set(model.vocabulary.tokens)
    for old, new in zip(model.decoder.tagger.weights, tuned.decoder.tagger.weights, strict=True):
        np.testing.assert_array_equal(old, new)


def test_it_cannot_learn_from_nothing(small_settings, tmp_path):
    settings = replace(small_settings, decoder="attention-tags", decoder_options={})
    with pytest.raises(InputError, match="--init general-small"):
        train(settings, tmp_path)


def test_words_that_only_have_room_are_still_new(model):
    known = len(model.vocabulary)
    assert started_words(with_vocabulary_size(model.decoder, known + 3)) == known


@pytest.mark.slow
@pytest.mark.parametrize("stop", [0, 1])
def test_a_run_from_the_first_general_small_resumes_as_it_was(stop, scenes, tmp_path, monkeypatch):
    def interrupt(epoch, logs):
        if epoch == stop:
            raise KeyboardInterrupt

    settings = Settings(scenes, init="general-small", epochs=2, method="xe")
    first = tmp_path / "first"
    plain = Captioner.load(Path(__file__).parents[1] / "fixtures" / "format-1" / "attention")
    plain.save(first)
    with monkeypatch.context() as patch:
        patch.setattr(model_folder, "shipped_models", lambda: {"general-small": first})
        whole = train(settings, tmp_path / "whole")
        with pytest.raises(KeyboardInterrupt):
            callback = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
            train(settings, tmp_path / "run", callbacks=[callback])
    resumed = train(settings, tmp_path / "run", resume=True)
    losses = [[record["loss"] for record in run.state.records("xe")] for run in (whole, resumed)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert Captioner.load(resumed.folder).decoder.name == "attention"
