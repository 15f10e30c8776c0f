"""Runs with --init: the recipe, new words, and what the run says."""

import re
import shutil
from dataclasses import replace

import pytest

from kerascap import Captioner, Settings, train
from kerascap.data import DataSource
from kerascap.errors import InputError
from kerascap.runs.distance import word_count
from kerascap.runs.fine_tuning import Distance
from kerascap.runs.gain import say_gain
from kerascap.runs.run_folder import RunState
from kerascap.runs.settings_file import read_settings
from kerascap.training import SCSTTrainer
from kerascap.training.replay import ReplayTrainer
from tests.plans import plan_of, resolved

SMALL = Settings("photos", init="general-small")
NEAR, GERMAN, AERIAL = Distance(3.8, 0.0), Distance(7.5, 0.0), Distance(4.5, 0.4)


def test_a_farther_set_gets_more_training():
    near, german, aerial = (
        resolved(SMALL, images=1000, distance=d) for d in (NEAR, GERMAN, AERIAL)
    )
    assert (near.epochs, german.epochs, aerial.epochs) == (4, 6, 6)
    assert german.learning_rate == 1.5 * near.learning_rate == 1.5 * aerial.learning_rate
    assert (near.image_rate_share, german.image_rate_share, aerial.image_rate_share) == (
        0.1,
        0.1,
        1,
    )


def test_the_loss_is_per_word_in_any_script():
    assert word_count("男孩跑步") == word_count("Boy runs.") == 3


def test_a_few_photos_are_replayed_unless_their_language_is_new():
    few = plan_of(SMALL, images=30, distance=NEAR)
    assert few.xe.method is ReplayTrainer and few.stages == [few.xe] and few.model.keeps_trained
    assert few.saved.batch_size == 6
    assert not resolved(SMALL, images=30, distance=GERMAN).replay_weight
    assert not resolved(SMALL, images=200, distance=NEAR).replay_weight


def test_the_users_settings_come_before_the_recipe():
    asked = replace(SMALL, epochs=3, learning_rate=0.5, method="ppo")
    plan = plan_of(asked, images=30, distance=NEAR)
    assert (plan.saved.epochs, plan.saved.learning_rate) == (3, 0.5) and plan.saved.rl_epochs
    assert not plan.model.keeps_trained


class Gentle(SCSTTrainer):
    defaults = {"rl_learning_rate": 1e-5, "epochs": 1}


def test_a_methods_own_defaults_come_before_the_recipe():
    chosen = resolved(replace(SMALL, method=Gentle), images=6000, distance=GERMAN)
    assert (chosen.rl_learning_rate, chosen.epochs) == (1e-5, 1)


def test_a_model_that_makes_up_no_images_is_not_replayed():
    asked = Settings("photos", init="flickr8k-small")
    assert not plan_of(asked, images=30, distance=NEAR).model.keeps_trained
    with pytest.raises(InputError, match="--replay-weight needs"):
        resolved(replace(asked, replay_weight=1.0))


@pytest.mark.parametrize(
    ("options", "images", "able", "precision"),
    [
        ({}, 500, True, "bfloat16"),
        ({}, 499, True, None),
        ({}, 500, False, None),
        ({"precision": "float32"}, 500, True, "float32"),
    ],
)
def test_bfloat16_is_the_default_where_it_pays(options, images, able, precision):
    chosen = resolved(Settings("photos", **options), images=images, has_bfloat16=able)
    assert chosen.precision == precision


def test_the_gain_is_paired(capsys):
    before = [n / 10 for n in range(20)]
    ciders = {"start": before, "best": [cider + 0.25 for cider in before]}
    say_gain(RunState(history=[{"stage": "start"}], best={"stage": "rl"}, val_ciders=ciders))
    said = " ".join(capsys.readouterr().err.split())
    assert "by +0.250 (95% interval +0.250 to +0.250), from 0.950 to 1.200" in said


@pytest.mark.slow
def test_another_language_is_learnt_with_its_capitals(
    small_settings, small_run, scenes, tmp_path, capsys
):
    other = shutil.copytree(scenes, tmp_path / "other")
    file = other / "scenes.token.txt"
    file.write_text(re.sub(r"(?<=[a-z])(?=[ \n])", "O", file.read_text()))
    settings = replace(small_settings, data=DataSource(str(other)), init=str(small_run.folder))
    own = dict.fromkeys(["learning_rate", "epochs", "tokenizer"])
    run = train(replace(settings, decoder_options={}, rl_epochs=0, **own), tmp_path / "run")
    assert read_settings(run.folder / "settings.json").learning_rate == 3e-3
    assert run.state.best["val_cider"] > 0.8 * small_run.state.best["val_cider"]
    captions = Captioner.load(run.folder).caption(sorted(other.glob("images/test*")))
    assert all(word.endswith("O") for caption in captions for word in caption.split())
    said = " ".join(capsys.readouterr().err.split())
    assert re.search(r"The plan: \d+ epochs of cross-entropy. This should take about", said)
