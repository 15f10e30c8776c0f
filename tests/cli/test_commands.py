"""train, caption and evaluate, as typed."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from kerascap import Settings
from kerascap.data import load_data
from kerascap.decoders import DECODERS, Decoder
from kerascap.features import extract_features
from kerascap.runs.defaults import DEFAULTS
from kerascap.training import METHODS, PolicyTrainer
from kerascap_cli.main import COMMANDS
from tests.plans import resolved


@pytest.mark.slow
def test_the_demo_learns_and_points_to_real_data(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("train")
    assert result.exit_code == 0
    assert float(re.search(r"its CIDEr is (\d+\.\d+)", result.stderr)[1]) > 1.5
    assert "RL 1/" in result.stderr and "kerascap train flickr8k" in result.stderr
    assert "nothing to resume" in cli("train", "--resume").stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["missing"], 1, "missing"),
        (["--decoder", "gru"], 2, "merge"),
        (["--reward", "spice"], 1, "cider"),
        (["--baseline", "none"], 1, "leave-one-out or greedy"),
        (["--samples", "1"], 1, "--baseline greedy"),
        (["--method", "actor-critic", "--baseline", "greedy"], 1, "no --baseline"),
        (["--epochs", "-1"], 1, "--epochs"),
        (["--rl-learning-rate", "nan"], 1, "--rl-learning-rate"),
        (["--features", "x.npz"], 1, "x.npz"),
        (["--init", "missing"], 1, "not a model"),
        (["--init", "~no-such-user/model"], 1, "not a model"),
        (["~draft.csv"], 1, "~draft.csv"),
        (["--config", "missing.json"], 1, "missing.json"),
        (["--encoder", "resnet18", "--encoder-weights", "missing"], 1, "missing"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, tmp_path, flags, status, message):
    result = cli("train", "--out", tmp_path / "run", *flags)
    assert result.exit_code == status and message in result.stderr
    assert result.stderr.count("Error") == 1 and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_train_overwrites_nothing(cli, small_run, tmp_path):
    before = (small_run.folder / "run.json").read_bytes()
    assert "already holds a run" in cli("train", "--out", small_run.folder).stderr
    assert (small_run.folder / "run.json").read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    assert "other files" in cli("train", "--out", tmp_path, "--resume").stderr


@pytest.mark.slow
def test_a_run_stopped_in_extraction_resumes_without_its_flags(cli, scenes, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    flags = ["--encoder", "pixels", "--decoder", "merge", "--method", "xe", "--epochs", 1]
    with monkeypatch.context() as patch:
        patch.setattr("kerascap.features.base_model.extract_features", interrupt)
        stopped = cli("train", scenes, *flags, "--reward", "rouge", "--out", tmp_path)
    assert stopped.exit_code == 130 and "no use of --reward" in stopped.stderr
    resumed = cli("train", "--out", tmp_path, "--resume")
    assert resumed.exit_code == 0 and "130 training" in resumed.stderr
    assert "merge on pixels" in resumed.stderr and "XE 1/1" in resumed.stderr


@pytest.mark.slow
def test_merge_trains_on_precomputed_features_without_the_images(cli, scenes, tmp_path):
    examples = load_data(scenes).examples
    features = extract_features([example.path for example in examples], "pixels")[:]
    np.savez(tmp_path / "f.npz", names=[example.name for example in examples], features=features)
    shutil.copytree(scenes, tmp_path / "text", ignore=shutil.ignore_patterns("*.png"))
    data, run = [tmp_path / "text", "--features", tmp_path / "f.npz"], tmp_path / "run"
    flags = ["--decoder", "merge", "--method", "xe", "--epochs", 3, "--out", run]
    assert "resnet18 gives [512]" in cli("train", *data, "--encoder", "resnet18", *flags).stderr
    assert not run.exists()
    diverged = cli("train", *data, "--encoder", "pixels", *flags, "--learning-rate", 1e30)
    assert diverged.exit_code == 1 and "no model was saved" in diverged.stderr
    assert cli("train", "--out", run, "--resume", "--learning-rate", 1e-3).exit_code == 0
    reports = [json.loads(cli("evaluate", run, *d, "--json").stdout) for d in (data, [scenes])]
    assert reports[0] == reports[1]


@pytest.mark.slow
def test_evaluate_score_and_caption_agree(cli, small_run, scenes, tmp_path):
    results = tmp_path / "results.json"
    report = json.loads(
        cli("evaluate", small_run.folder, scenes, "--results", results, "--json").stdout
    )
    assert report["images"] == 24 and "beam=3" in report["signature"]
    assert json.loads(cli("score", results, scenes, "--json").stdout)["cider"] == report["cider"]

    paths = [example.path for example in load_data(scenes).split("test")]
    lines = cli("caption", *paths, "--model", small_run.folder, "--json").stdout.splitlines()
    found = [json.loads(line) for line in lines]
    assert [row["caption"] for row in found] == [
        r["caption"] for r in json.loads(results.read_text())
    ]
    assert all(row["score"] < 0 for row in found)


def test_evaluate_never_writes_over_other_files(cli, small_run, scenes, tmp_path):
    (tmp_path / "captions.json").write_text('{"annotations": []}')
    result = cli("evaluate", small_run.folder, scenes, "--results", tmp_path / "captions.json")
    assert result.exit_code == 1 and "not a results file" in result.stderr
    assert (tmp_path / "captions.json").read_text() == '{"annotations": []}'


@pytest.mark.slow
def test_thirty_images_with_one_caption_each_train_on_word_pieces(cli, scenes, tmp_path):
    examples = load_data(scenes).examples[:30]
    rows = [f"{example.path},{example.captions[0]} né" for example in examples]
    (tmp_path / "captions.csv").write_text("\n".join(["image,caption", *rows]), "utf-8")
    flags = [
        "--encoder",
        "pixels",
        "--decoder",
        "merge",
        "--tokenizer",
        "wordpiece",
        "--epochs",
        25,
    ]
    rl = ["--method", "actor-critic", "--reward", "bleu4,rouge,loss=0.1", "--rl-epochs", 1]
    result = cli("train", tmp_path / "captions.csv", *flags, *rl, "--out", tmp_path / "run")
    assert result.exit_code == 0 and "noisy" in result.stderr
    caption = cli("caption", examples[0].path, "--model", tmp_path / "run", "--json").stdout
    assert json.loads(caption)["caption"].endswith(" né")


def test_caption_goes_on_past_a_bad_file_and_exits_1(cli, small_run, scenes, tmp_path):
    (tmp_path / "a.jpg").write_text("not a photo")
    shutil.copy(load_data(scenes).examples[0].path, tmp_path / "[red]b.png")
    result = cli("caption", tmp_path, "--model", small_run.folder)
    assert result.exit_code == 1 and "a.jpg" in result.stderr and "[red]b.png: " in result.stdout


def test_caption_draws_the_photos_that_it_could_read(cli, small_run, scenes, tmp_path):
    paths = [example.path for example in load_data(scenes).examples[:2]]
    (tmp_path / "bad.jpg").write_text("not a photo")
    flags = ["--model", small_run.folder, "--show", tmp_path / "out.png"]
    assert cli("caption", *paths, tmp_path / "bad.jpg", *flags).exit_code == 1
    assert Image.open(tmp_path / "out.png").width > 200


@pytest.mark.parametrize(
    "name", ["grid", "epochs", "learning_rate", "label_smoothing", "rl_epochs", "batch_size"]
)
def test_help_gives_each_parts_own_default(cli, name):
    parts = {part: vars(kind).get("defaults", {}) for part, kind in {**DECODERS, **METHODS}.items()}
    own = [f"{defaults[name]} for {part}" for part, defaults in parts.items() if name in defaults]
    usual = (DEFAULTS | Decoder.defaults | PolicyTrainer.defaults)[name]
    words = " ".join(cli("train", "--help").stdout.split())
    assert f"[default: {', '.join(own)}, else {usual}" in words


def test_help_gives_each_methods_baselines(cli):
    words = "".join(cli("train", "--help").stdout.split())
    choices = {name: getattr(kind, "baseline_choices", ()) for name, kind in METHODS.items()}
    assert ";".join(f"{name}:{'or'.join(own)}" for name, own in choices.items() if own) in words


def test_help_gives_the_epochs_that_a_method_gets(cli):
    words = " ".join(cli("train", "--help").stdout.split())
    ppo = resolved(Settings("photos", method="ppo", baseline="value"))
    assert f"{ppo.rl_epochs} for ppo, else {resolved(Settings('photos')).rl_epochs}]" in words
    assert f"[default: {ppo.value_epochs} for a critic, else 0]" in words


def test_help_never_imports_tensorflow():
    program = (
        "import sys; from kerascap_cli.main import main\n"
        "for name in sys.argv[1:]: main([name, '--help'], standalone_mode=False)\n"
        "assert 'tensorflow' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *COMMANDS], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.count("Usage:") == len(COMMANDS), done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "caption a.jpg --out s3://bucket/captions.csv",
        "caption a.jpg --model s3://bucket/model",
        "evaluate general-small demo --results gs://bucket/results.json",
        "export general-small --format tflite --out hf://owner/name.tflite",
        "reproduce demo --out gs://bucket/study",
        "train demo --out hf://owner/name",
    ],
)
def test_a_url_is_not_taken_for_a_folder(cli, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    result = cli(*words.split())
    assert result.exit_code == 1 and "is no path on this computer" in result.stderr
    assert not any(tmp_path.iterdir())
