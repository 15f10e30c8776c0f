"""Models on the hub, against a stand-in on loopback."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants

from kerascap import Captioner
from kerascap.data import sample_scenes
from kerascap.errors import InputError
from kerascap.formats.model_folder import FILES, Description, find_model, shipped_models
from kerascap.inference import open_model
from tests.inference.test_opening import naming
from tests.mock_hub import TOKEN

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
REPOSITORY, NAME = "someone/model", "hf://someone/model"


def newest(hub):
    return [*hub.commits.values()][-1]


def card(hub):
    return ModelCard(newest(hub)["README.md"].decode())


def decoder_of(name):
    return Description.read(find_model(name)).decoder


@pytest.fixture
def model():
    return Captioner.load(STORED / "merge")


@pytest.mark.slow
def test_a_pushed_model_comes_back_the_same_and_is_private(hub):
    model, images = Captioner.load(STORED / "policy"), sample_scenes(2)
    name = model.push_to_hub(REPOSITORY, token=TOKEN)
    assert name == f"{NAME}@{[*hub.commits][-1]}" and hub.private
    assert set(newest(hub)) == {".gitattributes", "README.md", *FILES} - {"domain.safetensors"}
    assert open_model(name).describe(images) == model.describe(images)
    assert card(hub).data.pipeline_tag == "image-to-text"
    assert f"--model {NAME}\n" in card(hub).text and "`policy`" in card(hub).text


def test_a_second_push_replaces_the_model_and_keeps_what_a_person_wrote(hub, model):
    Captioner.load(STORED / "policy").push_to_hub(NAME, private=False, token=TOKEN)
    edited = card(hub)
    edited.data.license, edited.text = "mit", f"Für Vögel \\1\n\n{edited.text}\nThanks.\n"
    hub.push(newest(hub) | {"README.md": edited.content.encode(), "notes.txt": b"mine"})
    model.push_to_hub(NAME, token=TOKEN)
    assert "value.safetensors" not in newest(hub) and "notes.txt" in newest(hub)
    text = card(hub).text
    assert text.startswith("Für Vögel \\1\n") and text.endswith("Thanks.\n")
    assert text.count("## Use") == 1 and "`merge`" in text and "`policy`" not in text
    assert card(hub).data.license == "mit" and not hub.private


def test_a_folders_card_goes_only_with_the_weights_that_it_describes(hub, model, tmp_path):
    model.save(tmp_path / "model")
    (tmp_path / "model" / "README.md").write_text("CIDEr 9")
    (model := Captioner.load(tmp_path / "model")).push_to_hub(NAME, token=TOKEN)
    assert card(hub).text.startswith("CIDEr 9")
    (tmp_path / "card.md").write_text("---\nlicense: mit\n---\nGiven")
    model.push_to_hub(NAME, card=tmp_path / "card.md", token=TOKEN)
    assert card(hub).text.startswith("Given") and card(hub).data.license == "mit"
    hub.commits.clear()
    model.decoder.output_layer.bias.assign(model.decoder.output_layer.bias + 1)
    model.push_to_hub(NAME, token=TOKEN)
    assert "CIDEr 9" not in card(hub).text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repo_id": "model"}, "hf://OWNER/NAME"),
        ({"repo_id": f"{NAME}@v2"}, "Leave @v2 out"),
        ({"token": "may-read"}, "not allowed.*HF_TOKEN"),
        ({"private": True}, "already public"),
        ({"card": "absent.md"}, "absent.md cannot be read"),
    ],
)
def test_a_push_that_is_refused_changes_nothing(hub, model, options, message):
    first = hub.push(STORED / "policy")
    with pytest.raises(InputError, match=message):
        model.push_to_hub(**{"repo_id": NAME, "token": TOKEN} | options)
    assert [*hub.commits] == [first]


@pytest.mark.parametrize(
    ("step", "status", "cause"), [("/large", 400, "decoder.safet"), ("/commit/", 412, "Push again")]
)
def test_an_upload_that_fails_leaves_the_old_model(hub, model, step, status, cause):
    hub.push(STORED / "policy")
    hub.refusal = step, status, {}
    with pytest.raises(InputError, match=f"Could not push.*{cause}"):
        model.push_to_hub(NAME, token=TOKEN)
    assert decoder_of(NAME) == "policy"


@pytest.mark.parametrize(
    ("encoder", "need"), [("mine:network", "--trust-code"), ("/my/vit", "--encoder-weights")]
)
def test_the_card_says_what_else_the_model_needs(hub, model, encoder, need, caplog):
    model.encoder_spec = replace(model.encoder_spec, name=encoder)
    model.push_to_hub(NAME, token=TOKEN)
    assert need in card(hub).text and need in caplog.text


def test_a_branch_is_followed_and_a_commit_needs_no_network(hub):
    first = hub.push(STORED / "policy")
    assert decoder_of(NAME) == "policy"
    hub.push(STORED / "merge")
    assert decoder_of(NAME) == "merge"
    hub.requests.clear()
    assert decoder_of(f"{NAME}@{first}") == "policy" and not hub.requests
    assert decoder_of(NAME) == "merge" and len(hub.requests) == 1


def test_without_the_hub_the_last_download_is_used(hub, monkeypatch, caplog):
    hub.push(STORED / "policy")
    find_model(NAME)
    hub.refusal = "/", 503, {}
    assert decoder_of(NAME) == "policy" and "may be out of date" in caplog.text
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert decoder_of(NAME) == "policy" and not hub.requests


def test_damage_in_the_cache_is_mended_and_damage_on_the_hub_is_refused(hub):
    hub.push(STORED / "merge")
    (find_model(NAME) / "decoder.safetensors").write_bytes(b"rotten")
    assert decoder_of(NAME) == "merge"
    hub.push(newest(hub) | {"decoder.safetensors": b"other"})
    with pytest.raises(InputError, match=r"decoder\.safetensors is not as it was saved"):
        open_model(NAME)


def test_what_is_no_model_is_named_and_not_downloaded(hub):
    with pytest.raises(InputError, match=r"hf://someone/model: not found, or private.*private\.$"):
        open_model(NAME)
    hub.push({"config.json": b"{}", "model.safetensors": b"huge"})
    with pytest.raises(InputError, match="not a kerascap model"):
        open_model(NAME)
    assert not [path for _, path in hub.requests if "/resolve/" in path]
    for name in "hf://model", "hf://a/b/c", "hf://":
        with pytest.raises(InputError, match="hf://OWNER/NAME"):
            open_model(name)


@pytest.mark.parametrize("kind", ["decoder", "encoder"])
def test_the_hub_is_trusted_no_more_than_a_folder(hub, kind, tmp_path):
    folder = naming(kind, f"hub_{kind}:Net", tmp_path / "model")
    (folder / f"hub_{kind}.py").write_text("raise SystemExit")
    hub.push(folder)
    for opening in open_model, Captioner.load:
        with pytest.raises(InputError, match="trust_code=True"):
            opening(NAME)
    with pytest.raises(InputError, match=f"hub_{kind}, which was not found"):
        open_model(NAME, trust_code=True).image_size  # noqa: B018
    assert not list(hub.cache.rglob("*.py"))


def test_every_file_of_a_shipped_model_is_one_that_is_fetched():
    for folder in shipped_models().values():
        assert json.loads((folder / "model.json").read_bytes())["checksums"].keys() <= set(FILES)


@pytest.mark.slow
def test_the_commands_take_it_and_a_run_keeps_its_commit(hub, cli, scenes, tmp_path):
    first, photo = hub.push(STORED / "merge"), next(scenes.rglob("*.png"))
    train = ["train", scenes, "--init", NAME, "--method", "xe", "--epochs", 1, "--beam", 1]
    for words in (
        ["caption", photo, "--model", NAME, "--out", tmp_path / "table.csv"],
        ["evaluate", NAME, scenes],
        ["export", NAME, "--format", "tflite", "--out", tmp_path / "m.tflite"],
        ["report", NAME, "--data", scenes, "--out", tmp_path / "report.html"],
        [*train, "--out", tmp_path / "run"],
    ):
        result = cli(*words)
        assert result.exit_code == 0, result.stderr
    assert NAME in (tmp_path / "table.csv").read_text()
    assert json.loads((tmp_path / "run/settings.json").read_text())["init"] == f"{NAME}@{first}"
    second = hub.push(STORED / "policy")
    shutil.rmtree(hub.cache)
    again = [*train, "--out", tmp_path / "run", "--resume"]
    assert cli(*again).exit_code == 0
    assert "other settings" in cli(*again, "--init", f"{NAME}@{second}").stderr
