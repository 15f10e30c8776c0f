"""Downloads, against a stand-in for Hugging Face on loopback."""

import hashlib
import shutil
from dataclasses import replace

import huggingface_hub
import pytest

from kerascap import Captioner
from kerascap.data import digests, sample_scenes
from kerascap.encoders import PRESETS, encoder_revision
from kerascap.encoders.checkpoints import Checkpoint
from kerascap.encoders.lookup import weights_file
from kerascap.errors import InputError
from tests.encoders.test_backbones import saved, vit
from tests.mock_hub import sha256

NAME = "hf://someone/model"


@pytest.fixture
def built_in(hub, monkeypatch):
    """Puts resnet18's pin on the bytes `right`, and gives the files that the hub serves for it."""
    files = {"model.safetensors": b"right"}
    checkpoint = Checkpoint(f"{NAME}@{hub.push(files)}", sha256(b"right"))
    monkeypatch.setitem(PRESETS, "resnet18", replace(PRESETS["resnet18"], checkpoint=checkpoint))
    return files


def downloads(hub, suffix):
    return [path for method, path in hub.requests if method == "GET" and path.endswith(suffix)]


def test_a_download_that_differs_from_its_pin_is_refused(built_in):
    built_in["model.safetensors"] = b"wrong"
    with pytest.raises(InputError, match="resnet18 does not match its published checksum"):
        weights_file("resnet18")
    built_in["model.safetensors"] = b"right"
    assert weights_file("resnet18").read_bytes() == b"right"


def test_weights_that_were_damaged_in_the_cache_are_fetched_again(built_in, hub):
    weights_file("resnet18").write_bytes(b"rotten")
    assert weights_file("resnet18").read_bytes() == b"right"
    hub.requests.clear()
    weights_file("resnet18")
    assert not hub.requests


def test_a_weights_file_is_read_once_and_then_remembered(built_in, monkeypatch):
    read, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: read.append(a) or digest(*a))
    file = weights_file("resnet18")
    assert encoder_revision("resnet18", weights_file("resnet18")) == encoder_revision("resnet18")
    assert len(read) == 1
    monkeypatch.setattr("kerascap._support.caching._SETTLED_SECONDS", -1)
    for _ in range(3):
        digests._checksum.cache_clear()  # as in a new process
        assert weights_file("resnet18") == file
    assert len(read) == 2


@pytest.mark.parametrize("name", ["resnet18", NAME])
@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        (("/resolve/", 401, {"X-Error-Code": "GatedRepo"}), "is gated. Accept its terms.*HF_TOKEN"),
        (("/resolve/", 403, {"X-Error-Code": "GatedRepo"}), "is gated. Accept its terms.*HF_TOKEN"),
        (("/", 401, {}), "not found, or private.*HF_TOKEN"),
        (("/", 429, {}), "too many requests.*Wait.*HF_TOKEN"),
        (("/resolve/", 429, {}), "too many requests.*Wait.*HF_TOKEN"),
        (("/", 503, {}), "Check the connection"),
    ],
)
def test_a_refusal_is_named(built_in, hub, monkeypatch, name, refusal, message):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    built_in["config.json"], hub.refusal = b"{}", refusal
    with pytest.raises(InputError, match=f"{message}.*--encoder-weights") as refused:
        weights_file(name)
    assert ("connection" in str(refused.value)) == (refusal[1] == 503)


def test_a_repository_that_is_cached_needs_no_network(hub, tmp_path):
    hub.push(folder := saved(vit(), tmp_path / "vit"))
    assert encoder_revision(NAME) == encoder_revision(folder)
    hub.requests.clear()
    assert encoder_revision(NAME) == encoder_revision(weights_file(NAME))
    assert not hub.requests


@pytest.mark.slow
def test_a_model_stores_the_commit_and_outlives_a_push(hub, tmp_path, scenes, cli):
    commit = hub.push(saved(vit(), tmp_path / "first"))
    quick = [scenes, "--encoder", NAME, "--method", "xe", "--epochs", 1, "--beam", 1]
    trained = cli("train", *quick, "--decoder", "merge", "--out", tmp_path / "run")
    assert trained.exit_code == 0, trained.stderr
    assert f"{NAME}@{commit}" in (tmp_path / "run/model/model.json").read_text()
    expected = Captioner.load(tmp_path / "run").describe(sample_scenes(2))
    hub.push(saved(vit(), tmp_path / "second"))
    shutil.rmtree(hub.cache)
    assert Captioner.load(tmp_path / "run").describe(sample_scenes(2)) == expected
    tuned = cli("train", *quick, "--init", tmp_path / "run", "--out", tmp_path / "tuned")
    assert tuned.exit_code == 0, tuned.stderr


@pytest.mark.slow
@pytest.mark.parametrize("shards", [{}, {"max_shard_size": 7e-6}])
def test_a_model_stored_without_its_commit_finds_it(hub, tmp_path, captioner_on, shards):
    commit = hub.push(saved(vit(), tmp_path / "first", **shards))
    model, images = captioner_on(NAME, 2), sample_scenes(2)
    model.save(tmp_path / "model")
    hub.push(saved(vit(), tmp_path / "second", **shards))
    huggingface_hub.snapshot_download("someone/model")  # as another program may
    hub.requests.clear()
    assert Captioner.load(tmp_path / "model").describe(images) == model.describe(images)
    assert not hub.requests
    shutil.rmtree(hub.cache)
    assert Captioner.load(tmp_path / "model").describe(images) == model.describe(images)
    assert all(commit in path for path in downloads(hub, ".h5"))
    del hub.commits[commit]
    shutil.rmtree(hub.cache)
    with pytest.raises(InputError, match="trained on other"):
        Captioner.load(tmp_path / "model").describe(images)
