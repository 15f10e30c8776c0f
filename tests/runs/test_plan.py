"""From settings and facts to a plan."""

import copy
from dataclasses import fields, is_dataclass

import pytest

from kerascap import Settings
from kerascap.data import DataSource
from kerascap.errors import InputError
from kerascap.formats import EncoderSpec
from kerascap.rewards import SiglipReward
from kerascap.runs.defaults import RL_ALONE
from kerascap.runs.fine_tuning import Distance
from kerascap.runs.settings_file import changed, flat
from tests.plans import plan_of, resolved

FILE = DataSource("photos", features="a.npz")
DEMO_POLICY = {"text_units": 96, "image_units": 256, "units": 128}
BONUS = {"entropy_weight": 0.03}

ALONE, NO_CAPTIONS = {"init": "general-small", "reward": "siglip"}, {"captioned": False}
KL = SiglipReward.defaults["kl_weight"]

# What is asked, the facts, and what is then chosen.
TABLE = [
    (
        {},
        {},
        {"decoder": "attention", "encoder": "dinov2-small", "grid": 8, "tokenizer": "cased"}
        | {"epochs": 6, "learning_rate": 2e-3, "label_smoothing": 0.1, "batch_size": 20}
        | {"rl_epochs": 7, "samples": 5, "rl_learning_rate": 2e-4, "baseline": "leave-one-out"}
        | {"value_epochs": 0, "patience": 4, "beam": 3, "choose_search": True},
    ),
    # The data
    ({}, {"images": 30}, {"epochs": 40, "patience": 13}),
    ({"batch_size": 100}, {"images": 1000}, {"epochs": 30}),
    ({"epochs": 2}, {"images": 30}, {"epochs": 2, "patience": 4}),
    ({}, {"max_length": 31, "seldom_repeat": False}, {"max_length": 31, "block_repeats": False}),
    ({}, {"precision": "int8"}, {"encoder_precision": "int8"}),
    ({"encoder_precision": "float32"}, {"precision": "int8"}, {"encoder_precision": "float32"}),
    # The parts
    ({"decoder": "merge"}, {}, {"epochs": 8, "grid": 0, "label_smoothing": 0}),
    ({"encoder": "resnet50"}, {}, {"grid": 7, "normalization": "unit"}),
    ({"method": "xe"}, {}, {"rl_epochs": 0, "baseline": None}),
    ({"method": "actor-critic"}, {}, {"value_epochs": 2}),
    ({"method": "ppo"}, {}, {"rl_epochs": 3, "baseline": "group", "value_epochs": 0}),
    ({"method": "ppo", "baseline": "value"}, {}, {"value_epochs": 2}),
    ({"beam": 5}, {}, {"beam": 5, "choose_search": False}),
    (
        {"decoder": "smolvlm", "method": "ppo"},
        {},
        {"encoder": "smolvlm", "grid": 8, "tokenizer": "pretrained", "rl_epochs": 1},
    ),
    ({"decoder": "smolvlm", "batch_size": 20}, {"images": 100}, {"batch_size": 20, "epochs": 8}),
    # Features from a file
    ({"data": FILE}, {"given_shape": (50,)}, {"decoder": "policy", "encoder": "precomputed"}),
    ({"data": FILE}, {"given_shape": (36, 50)}, {"decoder": "attention", "grid": 0}),
    ({"data": FILE, "decoder": "smolvlm"}, {}, {"encoder": "smolvlm", "grid": 8}),
    # A model to start from
    (
        {"init": "general-small"},
        {"max_length": 5, "distance": Distance(3.8)},
        {"tokenizer": "cased", "learning_rate": 2e-3, "epochs": 3, "choose_search": True},
    ),
    (
        {"init": "general-small"},
        {"distance": Distance(7.5)},
        {"learning_rate": 3e-3, "epochs": 6},
    ),
    ({"init": "general", "epochs": 0}, {"seldom_repeat": False}, {"block_repeats": True}),
    ({"init": "general"}, {"max_length": 5}, {"learning_rate": 1e-3, "max_length": 24}),
    # The anchor, and photos without captions
    ({}, {}, {"kl_weight": None}),
    ({"reward": "cider,siglip=0.5"}, {}, {"kl_weight": KL / 2, "rl_epochs": 7}),
    ({"reward": "siglip", "kl_weight": 0}, {}, {"kl_weight": 0}),
    ({"reward": "siglip", "method_options": {"kl_weight": 1}}, {}, {"kl_weight": None}),
    (
        ALONE,
        NO_CAPTIONS | {"max_length": 50, "seldom_repeat": False},
        RL_ALONE
        | {"epochs": 0, "kl_weight": KL, "choose_search": False}
        | {"max_length": 21, "beam": 3, "length_penalty": 0.5, "block_repeats": True},
    ),
    (ALONE | {"init": "general", "samples": 3}, NO_CAPTIONS, {"rl_epochs": 1, "samples": 3}),
    # The demo's file
    (
        {"data": "demo"},
        {"images": 1000},
        {"encoder": "pixels", "decoder": "policy", "decoder_options": DEMO_POLICY, "epochs": 6}
        | {"rl_epochs": 8, "samples": 20, "rl_learning_rate": 1e-3, "method_options": BONUS},
    ),
    ({"data": "demo", "decoder": "merge"}, {}, {"epochs": 6, "decoder_options": {}}),
    ({"data": "demo", "method": "ppo"}, {}, {"rl_epochs": 8, "method_options": BONUS}),
    ({"data": "demo", "samples": 5}, {}, {"samples": 5, "method_options": {}}),
    ({"data": "demo", "method": "xe"}, {}, {"rl_epochs": 0, "samples": 5, "method_options": {}}),
    ({"data": "demo", "decoder": "smolvlm"}, {}, {"encoder": "smolvlm", "samples": 5, "epochs": 1}),
]


@pytest.mark.parametrize(("asked", "facts", "expected"), TABLE)
def test_each_open_choice_follows_the_parts_and_the_facts(asked, facts, expected):
    settings = Settings(**{"data": "photos"} | asked)
    before = copy.deepcopy(settings)
    plan = plan_of(settings, **facts)
    assert {name: flat(plan.saved)[name] for name in expected} == expected
    assert settings == before and plan_of(settings, **facts) == plan


@pytest.mark.parametrize(("asked", "facts"), [row[:2] for row in TABLE])
def test_saved_settings_stay_as_they_are_under_other_facts(asked, facts):
    saved = resolved(Settings(**{"data": "photos"} | asked), **facts)
    assert resolved(saved, images=7, max_length=99, seldom_repeat=False, precision="int8") == saved


@pytest.mark.parametrize("method", ["xe", "scst", "actor-critic", "ppo"])
def test_no_stage_is_left_with_an_open_choice(method):
    def values(thing):
        if is_dataclass(thing):
            return [x for field in fields(thing) for x in values(getattr(thing, field.name))]
        return list(thing.values()) if isinstance(thing, dict) else [thing]

    plan = plan_of(Settings(method=method))
    found = [
        x for share in (plan.xe, plan.value, plan.rl, plan.model.search) for x in values(share)
    ]
    assert len(found) > 30 and None not in found


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"unlabelled": "more"}, "Every term of this --reward needs references"),
        ({"unlabelled": "more", "reward": "cider,siglip=0"}, "Every term"),
        ({"unlabelled": "more", "reward": "siglip", "method": "xe"}, "no RL stage"),
        ({"unlabelled": "more", "reward": "siglip", "data": FILE}, "--features"),
        ({"kl_weight": 1, "method_options": {"kl_weight": 2}}, "Give only one"),
    ],
)
def test_what_cannot_work_has_no_plan(asked, cause):
    with pytest.raises(InputError, match=cause):
        plan_of(Settings(**{"data": "photos"} | asked))


def test_the_anchor_follows_the_reward_and_the_judge_does_not_follow_the_anchor():
    plan = plan_of(Settings("photos", reward="cider=2,siglip", kl_weight=0))
    assert plan.judge.terms == ((SiglipReward, 0.5),)
    assert plan.judge.price == pytest.approx(0.005)
    assert "kl_weight" not in plan.rl.options
    assert plan_of(changed(plan.saved, {"reward": "siglip=2"})).rl.options["kl_weight"] == 2 * KL
    assert plan_of(Settings("photos", reward="cider,embedding", unlabelled="more")).judge is None


def test_the_model_reads_the_features_that_it_is_known_to_read():
    foreign = EncoderSpec("precomputed", "")
    assert plan_of(Settings(FILE, "pixels"), reads=foreign).model.base.spec == foreign
