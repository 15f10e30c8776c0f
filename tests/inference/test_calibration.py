import numpy as np
import pytest

from kerascap import Captioner
from kerascap.formats.calibration import Calibration, confidence
from kerascap.formats.search import Caption


def captions(word_log_probs):
    return [Caption("a dog runs", 3 * x) for x in word_log_probs]


def test_the_fit_finds_the_true_chances():
    rng = np.random.default_rng(0)
    x = -rng.exponential(0.5, 5000)
    chances = 1 / (1 + np.exp(-2 - 3 * x))
    fitted = Calibration.fit(captions(x), 1.0 * (rng.random(5000) < chances))
    found = [confidence(caption, fitted) for caption in captions(x)]
    np.testing.assert_allclose(found, chances, atol=0.03)


@pytest.mark.parametrize(("cider", "low", "high"), [(2.0, 0.8, 1), (0.0, 0, 0.2)])
def test_all_right_or_all_wrong_with_one_score(cider, low, high):
    fitted = Calibration.fit(captions([-0.5] * 20), np.full(20, cider))
    assert low < confidence(captions([-0.5])[0], fitted) < high


def test_a_likelier_caption_is_never_less_sure():
    x = np.linspace(-2, 0, 30)
    assert Calibration.fit(captions(x), -x).slope > 0


def test_a_run_calibrates_its_best_model_alone(small_run):
    assert Captioner.load(small_run.folder).calibration.slope > 0
    assert Captioner.load(small_run.folder / "model-xe").calibration is None
