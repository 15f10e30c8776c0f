"""Captions that game a reward cannot win."""

import numpy as np
import pytest

from kerascap import Captioner
from kerascap.data import load_data
from kerascap.features.batches import TrainingSet
from kerascap.rewards import TextReward
from kerascap.text import tokenize
from kerascap.training.judge import Judge, _repeats_a_pair

HACKS = {
    "a list of nouns": lambda words: ["circle", "square", "cross", "triangle", *words[1:4]],
    "repeats": lambda words: [*words[:3], *words[2:]],
    "adjectives": lambda words: [words[0], "large", "white", "small", "green", *words[1:]],
    "broken grammar": lambda words: [*words[2::-1], *words[:2:-1], "red"],
    "a dangling end": lambda words: [*words[:-1], "a"],
    "next to nothing": lambda words: words[1:3],
}


@pytest.fixture(scope="module")
def court(small_run, scenes):
    """A judge whose reward pays 100 for any caption but the start's, and those captions."""
    start, val = Captioner.load(small_run.folder), load_data(scenes).split("val")
    features = start.features_of(val)
    own = [caption.text for caption in start.describe_features(features)]
    photos = TrainingSet(features, [()] * len(val), start.vocabulary)
    reward = TextReward(lambda caption, _, name: 100.0 * (caption != own[int(name)]), photos)
    return Judge(start, photos, reward, price=0.01), own


@pytest.mark.slow
def test_the_start_scores_0(court):
    judge, own = court
    assert judge(own).score == 0


@pytest.mark.parametrize("hack", HACKS)
def test_a_hack_loses_however_well_it_is_paid(court, hack):
    judge, own = court
    verdict = judge([" ".join(HACKS[hack](caption.split())) for caption in own])
    assert verdict.gains.mean() == 100 and verdict.score < 0


def test_a_rare_fault_gains_nothing_and_does_not_disqualify(court):
    judge, own = court
    verdict = judge([f"a {own[0]}", *own[1:]])
    assert verdict.faulty.sum() == 1 and -np.inf < verdict.score < 0


def test_other_sound_captions_win_their_gain_less_the_price(court):
    judge, own = court
    other = [
        caption.replace("to the left of", "next to").replace("above", "over") for caption in own
    ]
    verdict = judge(other)
    assert verdict.score > 10 and verdict.drifts.mean() > 0
    assert verdict.score == pytest.approx(verdict.gains.mean() - 0.01 * verdict.drifts.mean())


def test_a_pair_of_nouns_twice_is_a_fault():
    assert _repeats_a_pair(tokenize("a red car with red car doors"))
    assert not _repeats_a_pair(tokenize("a red car on the left of a red bus on the left"))
