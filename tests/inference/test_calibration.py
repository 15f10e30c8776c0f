from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from kerascap import Captioner, train
from kerascap.data import load_data
from kerascap.formats.calibration import Calibration, Evidence, confidence, names
from kerascap.formats.domain import Domain
from kerascap.formats.search import Caption
from kerascap.tags.naming import named

NONE = Evidence()


def captions(word_log_probs):
    return [Caption("a dog runs", 3 * x) for x in word_log_probs]


def fitted_to(word_log_probs, right):
    return Calibration.fit(captions(word_log_probs), [NONE] * len(right), right)


def test_the_fit_finds_the_true_chances():
    rng = np.random.default_rng(0)
    x, (dog, reliability) = -rng.exponential(0.5, 9000), rng.random((2, 9000))
    seen = [
        Evidence([("dog", p), ("cat", 1 - p)], r) for p, r in zip(dog, reliability, strict=True)
    ]
    chances = 1 / (1 + np.exp(-3 * x - 2 * dog - reliability))
    fitted = Calibration.fit(captions(x), seen, rng.random(9000) < chances)
    found = [confidence(*pair, fitted) for pair in zip(captions(x), seen, strict=True)]
    np.testing.assert_allclose(found, chances, atol=0.05)


@pytest.mark.parametrize(("right", "low", "high"), [(True, 0.8, 1), (False, 0, 0.2)])
def test_all_right_or_all_wrong_with_one_score(right, low, high):
    fitted = fitted_to([-0.5] * 20, np.full(20, right))
    assert low < confidence(captions([-0.5])[0], NONE, fitted) < high
    assert fitted.tag_slope == fitted.reliability_slope == 0


def test_a_likelier_caption_is_never_less_sure():
    x = np.linspace(-2, 0, 30)
    assert fitted_to(x, x < -0.5).slope > 0


@pytest.mark.parametrize(
    ("caption", "noun", "expected"),
    [
        ("A Frisbee.", "frisbee", True),
        ("Two boxes, open", "box", True),
        ("A pay phone", "pay-phone", True),
        ("A jack o' lantern", "jack-o'-lantern", True),
        ("A hotdog", "dog", False),
        ("A fire and an engine", "fire engine", False),
        ("", "dog", False),
    ],
)
def test_a_caption_names_a_noun_alike_in_a_graph(caption, noun, expected):
    assert names(caption, noun) is expected
    assert named(tf.constant([[caption]]), tf.constant([[noun]])).numpy().any() == expected


def in_a_subspace(seed, photos):
    """Vectors of one domain. Each seed gives another."""
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(5, 64))
    return rng.normal(size=(photos, 5)) @ axes + rng.normal(0, 0.3, (photos, 64))


@pytest.mark.parametrize("photos", [24, 400])
def test_only_the_training_domain_is_familiar(photos):
    own = in_a_subspace(0, photos + 203)
    domain = Domain.fit(own[:photos], own[-3:])
    assert np.mean(domain.familiarity(own[photos:-3]) > 0.5) > 0.9
    assert not domain.familiarity(in_a_subspace(1, 200)).any()


def test_copies_in_training_do_not_make_the_domain_too_narrow():
    own = in_a_subspace(0, 300)
    domain = Domain.fit(np.repeat(own[:20], 5, axis=0), own[20:100])
    assert np.mean(domain.familiarity(own[100:]) > 0.5) > 0.9


def test_a_run_calibrates_its_best_model_alone(small_run):
    assert Captioner.load(small_run.folder).calibration.slope > 0
    assert Captioner.load(small_run.folder / "model-xe").calibration is None


def test_a_run_is_unsure_of_a_photo_far_from_its_own(small_run, scenes):
    model = Captioner.load(small_run.folder)
    own = [example.path for example in load_data(scenes).split("test")]
    assert np.mean([model.evidence(photo).familiarity for photo in own]) > 0.8
    blocks = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    other = blocks.repeat(8, axis=0).repeat(8, axis=1)
    caption = model.describe(other)
    assert (
        model.confidence(caption, other)
        == 0
        < replace(model, domain=None).confidence(caption, other)
    )


@pytest.mark.slow
def test_a_start_that_is_kept_gets_no_domain(small_run, small_settings, tmp_path):
    replace(Captioner.load(small_run.folder), domain=None).save(tmp_path / "start")
    data = small_settings.data
    ruinous = type(small_settings)(data, init=tmp_path / "start", method="xe", learning_rate=9.0)
    run = train(replace(ruinous, epochs=1), tmp_path / "run")
    assert run.state.best["stage"] == "start" and Captioner.load(run.folder).domain is None
