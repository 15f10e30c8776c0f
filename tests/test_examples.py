import gzip
import json
import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from kerascap import Captioner
from kerascap.data import DataSource, checked_data, load_data, sample_scenes
from kerascap.inference import open_model


@pytest.mark.slow
def test_the_custom_reward_shortens_captions(small_run, scenes, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "custom_reward.py"))
    example["main"](str(small_run.path("xe")), str(scenes), str(tmp_path / "brief"))
    paths = [example.path for example in load_data(scenes).split("test")]
    before, after = (
        len(" ".join(Captioner.load(model).caption(paths, beam=1)).split())
        for model in (small_run.path("xe"), tmp_path / "brief")
    )
    assert after < before


@pytest.mark.slow
def test_the_guide_to_your_own_data_runs_as_written(cli, small_run, tmp_path, monkeypatch):
    docs = Path(__file__).parents[1] / "docs"
    guide = "".join((docs / name).read_text("utf-8") for name in ("fine-tuning.md", "data.md"))
    blocks = re.findall(r"```(\w*)\n(.*?)```", guide, re.DOTALL)
    table, commands, program = (
        next(text for kind, text in blocks if kind == wanted) for wanted in ("csv", "sh", "python")
    )
    monkeypatch.chdir(tmp_path)
    table += "".join(f"IMG_1{n:03}.jpg,A dog on the beach\n" for n in range(10))
    names = sorted({line.split(",")[0] for line in table.splitlines()[1:]})
    Path("holiday/photos").mkdir(parents=True)
    Path("holiday/captions.csv").write_text(table, "utf-8")
    register_heif_opener()
    for name, scene in zip(names, sample_scenes(len(names)), strict=True):
        Image.fromarray(scene).save(Path("holiday/photos", name))

    quick = ["--init", small_run.folder, "--method", "xe", "--learning-rate", 0.01]
    for line in commands.splitlines():
        _, command, *words = shlex.split(line, comments=True)
        result = cli(command, *words, *(quick if command == "train" else []))
        assert result.exit_code == 0, result.stderr
    assert json.loads(cli("check", "holiday", "--json").stdout)["images"] == 12
    photo = f"holiday/photos/{names[-1]}"
    # The start cannot write these captions, so one validation image need not show a gain.
    assert open_model("app/model.tflite").caption(photo).startswith("A dog")
    scope = {}
    exec(program, scope)
    assert scope["pixels"].shape == (224, 224, 3)


def test_distillation_adds_to_the_training_split_alone(scenes, tmp_path):
    data = load_data(scenes)
    (tmp_path / "more").mkdir()
    Image.fromarray(sample_scenes(1)[0]).save(tmp_path / "more" / "extra.png")
    said = {"extra.png": "a dog sleeps", data.split("val")[0].name: "a leak"}
    rows = (
        {"image": name, "caption": text, "candidates": [{"caption": text}, {"caption": "A cat."}]}
        for name, text in said.items()
    )
    with gzip.open(tmp_path / "teacher.jsonl.gz", "wt") as table:
        table.writelines(json.dumps(row) + "\n" for row in rows)
    (tmp_path / "text.txt").write_text("A DOG THAT SLEEPS\nA cat sleeps\nSnow falls\n")
    names = ["extra.png", *(example.name for example in data.examples)]
    objects = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}],
        "annotations": [{"image_id": 0, "category_id": 1}],
    }
    (tmp_path / "objects.json").write_text(json.dumps(objects))

    main = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "distillation.py"))["main"]
    words = [scenes, *(tmp_path / name for name in ("more", "teacher.jsonl.gz", "out"))]
    words += ["--objects", tmp_path / "objects.json", "--text", tmp_path / "text.txt"]
    main(list(map(str, words)), standalone_mode=False)

    every, real = (
        checked_data(DataSource(str(tmp_path / "out"), captions=name))
        for name in ("all.jsonl", "real.jsonl")
    )
    [extra] = [example for example in every.split("train") if "extra" in example.name]
    assert extra.captions == ("A dog sleeps.", "A dog that sleeps.")
    assert len(real.split("train")) == len(every.split("train")) - 1 == 2 * len(data.split("train"))
    assert [e.captions for e in every.split("val")] == [e.captions for e in real.split("val")]


@pytest.mark.slow
def test_two_beam_workers_each_load_the_model_once_and_write_every_row(tmp_path):
    if not (python := os.environ.get("KERASCAP_BEAM_PYTHON")):
        pytest.skip("KERASCAP_BEAM_PYTHON is not set to a Python that has apache-beam")
    (tmp_path / "photos" / "more").mkdir(parents=True)
    photos = [f"photos/{'more/' * (n % 2)}{n}é.png" for n in range(16)]
    for name, scene in zip(photos, sample_scenes(16), strict=True):
        Image.fromarray(scene).save(tmp_path / name)
    for name in "bad.jpg", "notes.txt":
        (tmp_path / "photos" / name).write_text("no photo")
    root = Path(__file__).parents[1]
    model = root / "tests/fixtures/format-1/policy.tflite"
    command = [python, root / "examples/beam_captions.py", "photos/**", "out/all", "--model", model]
    command += ["--direct_num_workers", "2", "--direct_running_mode", "multi_processing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("__main__:Loading") == 2 and "failed: 1" in done.stdout
    rows = pq.read_table(tmp_path / "out").to_pylist()
    captions = open_model(model).caption([tmp_path / name for name in photos])
    expected = [*zip(photos, captions, strict=True), ("photos/bad.jpg", None)]
    assert sorted((row["image"], row["caption"]) for row in rows) == sorted(expected)
    assert [row["error"][:12] for row in rows if row["error"]] == ["not an image"]
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 2 and "Give a new name" in again.stderr
