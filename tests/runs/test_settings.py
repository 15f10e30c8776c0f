import json
from pathlib import Path

import numpy as np
import pytest

from kerascap.data import DataSource
from kerascap.errors import InputError
from kerascap.formats.model_folder import find_model
from kerascap.runs.choices import parse_reward
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import changed, flat, for_other_data, read_settings, write_settings
from tests.plans import resolved


def test_rewards_are_parsed_with_their_weights():
    assert dict(parse_reward("cider=1, embedding=0.5,loss")) == {
        "cider": 1,
        "embedding": 0.5,
        "loss": 1,
    }


@pytest.mark.parametrize("spec", ["spice", "cider=", "cider=nan", "cider,cider", "cider=0", ""])
def test_a_bad_reward_is_refused(spec):
    with pytest.raises(InputError, match="--reward"):
        Settings(reward=spec)


@pytest.mark.parametrize(
    ("asked", "decoder", "reads_grid"),
    [
        ({}, "attention", True),
        ({"features": "a.npz", "grid": 2}, "attention", True),
        ({"features": "a.npz"}, "policy", False),
        ({"grid": 0}, "policy", False),
        ({"data": "demo"}, "policy", False),
        ({"decoder_options": {"text_units": 8}}, "policy", False),
        ({"features": "a.npz", "decoder": "attention"}, "attention", False),
    ],
)
def test_the_default_decoder_suits_what_there_is_to_read(asked, decoder, reads_grid):
    settings = resolved(changed(Settings(DataSource("photos"), "resnet18"), asked))
    assert (settings.decoder, bool(settings.grid)) == (decoder, reads_grid)


@pytest.mark.parametrize(
    ("stored", "start"),
    [
        ({}, "flickr8k-small"),
        ({"decoder": "attention", "grid": 8}, "flickr8k-small"),
        ({"decoder": "policy"}, "flickr8k-policy"),
        ({"grid": 0}, "flickr8k-policy"),
    ],
)
def test_a_stored_start_with_no_grid_is_the_shipped_policy(stored, start, tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(stored | {"init": "flickr8k-small"}))
    assert read_settings(tmp_path / "s.json").init == start


def test_a_start_that_is_named_is_never_swapped_for_another():
    with pytest.raises(InputError, match="--decoder policy does not go with --init"):
        resolved(Settings("photos", init="flickr8k-small", decoder="policy"))


@pytest.mark.parametrize(("encoder", "grid"), [("dinov2-small", 8), ("resnet50", 7), ("pixels", 4)])
def test_the_default_grid_is_no_finer_than_the_encoders_map(encoder, grid):
    assert resolved(Settings(DataSource("photos"), encoder)).grid == grid


def smoothing(settings):
    return resolved(settings).label_smoothing


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, 0.1),
        ({"method": "xe"}, 0.1),
        ({"label_smoothing": 0.0}, 0),
        ({"decoder": "policy"}, 0),
        ({"decoder": "policy", "label_smoothing": 0.2}, 0.2),
    ],
)
def test_only_the_attention_decoder_is_smoothed_unasked(asked, expected):
    new = Settings(DataSource("photos"))
    assert smoothing(changed(new, asked)) == smoothing(changed(resolved(new), asked)) == expected


def test_a_run_that_saved_no_smoothing_is_repeated_without(tmp_path):
    saved = Path(__file__).parents[1] / "fixtures/format-1/stopped-in-rl/settings.json"
    assert smoothing(read_settings(saved)) == 0
    (tmp_path / "s.json").write_text('{"data": "photos", "rl_learning_rate": 0.001}')
    assert smoothing(read_settings(tmp_path / "s.json")) == 0.1


def test_a_run_that_saved_no_precision_was_encoded_in_float32():
    saved = Path(__file__).parents[1] / "fixtures/format-1/stopped-in-rl/settings.json"
    assert read_settings(saved).encoder_precision == "float32"


def test_a_small_set_gets_more_epochs():
    assert [resolved(Settings("photos"), images=n).epochs for n in (30, 400, 6000)] == [40, 15, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_settings_file_comes_back_whole(tmp_path, encoding):
    settings = resolved(Settings(DataSource("fötos", strict=True), xe_weight=0.1, seed=4))
    write_settings(tmp_path / "s.json", settings)
    (tmp_path / "s.json").write_text((tmp_path / "s.json").read_text(), encoding, newline="\r\n")
    assert read_settings(tmp_path / "s.json") == settings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"epoch": 3}, "Is it epochs"),
        ({"epochs": "3"}, "whole number"),
        ({"epochs": True}, "whole number"),
        ({"seed": None}, "whole number"),
        ({"decoder": "gru"}, "merge, policy"),
        ({"epochs": 2.5}, "whole number"),
        ({"format_version": "1"}, "whole number"),
        ({"format_version": 2}, "Upgrade"),
        ([], "one JSON object"),
    ],
)
def test_a_bad_settings_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "s.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"s.json.*{message}"):
        read_settings(tmp_path / "s.json")


def test_a_whole_number_may_be_written_with_a_point(tmp_path):
    (tmp_path / "s.json").write_text('{"format_version": 1.0, "epochs": 3.0, "patience": 1e3}')
    settings = read_settings(tmp_path / "s.json")
    assert repr((settings.epochs, settings.patience)) == "(3, 1000)"


def test_what_belonged_to_a_replaced_choice_goes_with_it():
    flags = {"method": "reinforce", "decoder": "merge", "encoder": "resnet50"}
    new = resolved(changed(resolved(Settings()), flags))
    assert (new.baseline, new.decoder_options, new.normalization) == ("moving-average", {}, "unit")


def test_a_files_data_options_are_dropped_only_for_other_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = {"features": "a.npz", "seed": 1}
    saved = flags | {"data": str(tmp_path / "a")}
    assert for_other_data(flags, "a") == flags and for_other_data(saved, "a") == saved
    assert for_other_data(saved, "b") == {"seed": 1}


@pytest.mark.parametrize(
    ("encoder", "grid"), [("resnet50", 7), ("pixels", 4), ("dinov2-small", 14)]
)
def test_a_files_grid_is_cut_to_a_new_encoders_map(encoder, grid):
    best = read_settings(find_model("flickr8k-best") / "settings.json")
    assert changed(best, {"encoder": encoder}).grid == grid


def test_data_and_other_paths_may_be_text_or_paths(tmp_path):
    assert Settings("photos").data == DataSource("photos")
    settings = Settings(tmp_path, init=tmp_path, epochs=np.int64(3))
    assert json.dumps(flat(settings)) and settings.data.data == settings.init == str(tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        {"data": 3},
        {"epochs": "3"},
        {"seed": None},
        {"beam": 2.5},
        {"learning_rate": "high"},
        {"decoder_options": "units=3"},
        {"init": 3},
        {"reward": 3},
        {"reward": ["cider"]},
        {"method": None},
        {"decoder": 3},
        {"encoder": "nothing"},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        resolved(Settings(**wrong))
