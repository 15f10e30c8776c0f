"""`caption` for real work: tables, sidecars, candidates and confidence."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from kerascap.data import load_data
from kerascap.export import export_tflite
from kerascap.formats.model_folder import DEFAULT_MODEL
from kerascap.inference import open_model
from kerascap.text import tokenize

NAMES = ["=1+1.png", "b, né.png", "c.png"]


@pytest.fixture(scope="module")
def model(small_run, tmp_path_factory):
    """An export, as it opens quickly."""
    return export_tflite(open_model(small_run.folder), tmp_path_factory.mktemp("lite") / "m.tflite")


@pytest.fixture
def caption(cli, model, scenes, tmp_path, monkeypatch):
    """Runs the command in a folder of three photos."""
    for example, name in zip(load_data(scenes).split("test"), NAMES, strict=False):
        shutil.copy(example.path, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return lambda *flags: cli("caption", ".", "--model", model, *flags)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.slow
def test_a_table_has_what_json_prints_and_its_cells_stay_text(caption, tmp_path):
    printed = records(caption("--json", "--out", "all.jsonl").stdout)
    assert records((tmp_path / "all.jsonl").read_text()) == printed
    assert caption("--out", "all.csv").stdout == ""
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    assert [row["image"] for row in rows] == ["'=1+1.png", *NAMES[1:]]
    for row, record in zip(rows, printed, strict=True):
        assert row["caption"] == record["caption"]
        assert float(row["confidence"]) == pytest.approx(record["confidence"], abs=1e-4)


@pytest.mark.slow
def test_a_table_knows_a_model_by_its_content_and_its_options(caption, model, small_run, tmp_path):
    def redone(*flags):
        return len(records(caption("--json", "--out", "all.csv", *flags).stdout))

    assert redone() == 3 and redone() == 0
    assert redone("--model", shutil.copy(model, "../renamed.tflite")) == 0
    assert redone("--beam", 2) == 3
    folder = shutil.copytree(small_run.path("best"), tmp_path / ".model")
    assert redone("--model", folder) == 3
    other = open_model(folder)
    other.decoder.weights[0].assign(other.decoder.weights[0] * 2)
    shutil.rmtree(folder)
    other.save(folder)
    assert redone("--model", folder) == 3
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())
    assert [row["model"] for row in rows] == [str(folder)] * 3
    for absent in ("nowhere", "nowhere.tflite"):
        result = caption("--out", "all.csv", "--model", absent)
        assert result.exit_code == 1 and "does not exist" in result.stderr


@pytest.mark.parametrize(
    "flags", [["--sidecars"], ["--xmp"], ["--out", "t.csv"], ["--out", "t.jsonl"]]
)
def test_what_we_wrote_is_counted_and_never_scored_against_unasked(cli, caption, model, flags):
    texts = [record["caption"] for record in records(caption("--json", *flags).stdout)]
    results = [{"image_id": n, "caption": text} for n, text in zip(NAMES, texts, strict=True)]
    Path("../r.json").write_text(json.dumps(results))
    commands = [["evaluate", model], ["score", "../r.json"], ["compare", "../r.json", "../r.json"]]
    commands = [[*words, ".", "--split", "all"] for words in commands]
    checked = cli("check", ".", "--json")
    assert json.loads(checked.stdout)["generated"] == 3 and "wrote 3 of" in checked.stderr
    for words in commands:
        refused = cli(*words)
        assert refused.exit_code == 1 and "--keep-generated" in refused.stderr
        asked = json.loads(cli(*words, "--json", "--keep-generated").stdout)
        assert asked["images"] == 3 and "A model wrote 3" in asked["warnings"][-1]
    file = Path(flags[1] if flags[1:] else {"--sidecars": "c.txt", "--xmp": "c.png.xmp"}[flags[0]])
    file.write_bytes(b"My own words".join(file.read_bytes().rsplit(texts[2].encode(), 1)))
    for words in commands:
        report = json.loads(cli(*words, "--json").stdout)
        assert report["images"] == 1 and report["left_out"]["generated_captions"] == 2
        assert "Left out: 2 of the references" in cli(*words).stdout


def test_out_says_that_only_from_takes_corrections_elsewhere(caption):
    first = caption("--json", "--out", "t.jsonl", "--xmp")
    assert "--from" not in first.stderr
    Path("t.jsonl").write_text(first.stdout.replace(records(first.stdout)[0]["caption"], "Mine", 1))
    again = caption("--out", "t.jsonl", "--xmp", "c.png.xmp")
    assert again.exit_code == 0 and "--from t.jsonl" in again.stderr


def test_a_bad_photo_is_passed_over_and_tried_again(caption, tmp_path):
    (tmp_path / "a.png").write_text("not yet copied")
    result = caption("--out", "all.jsonl")
    assert result.exit_code == 1 and "a.png" in result.stderr and "3 of 4" in result.stderr
    shutil.copy("c.png", "a.png")
    assert caption("--out", "all.jsonl").exit_code == 0
    found = records((tmp_path / "all.jsonl").read_text())
    assert [record["image"] for record in found] == [*NAMES, "a.png"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.csv", "image,caption\nc.png,my own words"),
        ("mine.csv", "notes"),
        ("mine.csv", "image,caption,score,confidence\ncafé.png,in Windows-1252,-1,0.5\n"),
        ("mine.jsonl", '{"image": "c.png", "caption": "mine"}\n'),
        ("mine.jsonl", "notes"),
        ("mine.txt", "notes"),
    ],
)
def test_another_file_is_never_changed(caption, tmp_path, name, content):
    (tmp_path / name).write_text(content, "cp1252")
    result = caption("--out", name, "--overwrite")
    assert result.exit_code == 1 and name in result.stderr
    assert (tmp_path / name).read_text("cp1252") == content


def test_sidecars_can_be_trained_on_and_a_persons_stay(caption, tmp_path):
    shutil.copy("c.png", "c.jpg")
    expected = {record["image"]: record["caption"] for record in records(caption("--json").stdout)}
    (tmp_path / "b, né.txt").write_text("my own words")
    assert caption("--sidecars", "--out", "../all.jsonl", "--overwrite").exit_code == 0
    found = {example.name: example.captions[0] for example in load_data(tmp_path).examples}
    assert found == expected | {"b, né.png": "my own words"}


def test_sidecars_go_past_other_kinds_of_sidecar_and_one_that_cannot_be_written(caption, tmp_path):
    (tmp_path / "c.png.txt").write_text("my own words")
    (tmp_path / "=1+1.txt").mkdir()
    result = caption("--sidecars", "--overwrite", "c.png.txt")
    assert result.exit_code == 1 and result.stderr.count("Error") == 1
    assert "=1+1.txt: cannot be written" in result.stderr
    assert (tmp_path / "b, né.txt").exists() and not (tmp_path / "c.txt").exists()


def test_under_the_least_confidence_a_photo_gets_no_caption(caption, tmp_path):
    before = records(caption("--json").stdout)
    least = max(record["confidence"] for record in before)
    after = records(caption("--json", "--sidecars", "--min-confidence", least).stdout)
    kept = [r["caption"] if r["confidence"] == least else None for r in before]
    assert [record["caption"] for record in after] == kept and None in kept
    assert len(list(tmp_path.glob("*.txt"))) == 3 - kept.count(None)
    assert caption("--min-confidence", "nan").exit_code == 2


def test_a_blank_page_has_no_confidence(caption):
    Image.new("RGB", (90, 120), "white").save("page.png")
    assert records(caption("--json").stdout)[-1]["confidence"] == 0
    assert "unsure of page.png" in caption().stderr


def test_candidates_differ_and_are_the_same_from_keras(caption, small_run):
    found = records(caption("--json", "--candidates", 3).stdout)
    keras = records(caption("--json", "--candidates", 3, "--model", small_run.folder).stdout)
    for record, plain, other in zip(found, records(caption("--json").stdout), keras, strict=True):
        texts, scores = zip(*(c.values() for c in record["candidates"]), strict=True)
        assert texts[0] == record["caption"] == plain["caption"]
        assert list(scores) == sorted(scores, reverse=True)
        assert len({frozenset(tokenize(text)) for text in texts}) == 3
        assert texts == tuple(c["caption"] for c in other["candidates"])
        assert record["confidence"] == pytest.approx(other["confidence"], abs=0.01)


@pytest.mark.slow
def test_the_default_model_is_converted_once_and_then_needs_no_tensorflow(real_data, cli):
    photo = load_data(real_data / "coco-sample").examples[0].path
    first = json.loads(cli("caption", photo, "--json").stdout)
    program = (
        "import sys; from kerascap_cli.main import main; main(standalone_mode=False)\n"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    words = [sys.executable, "-c", program, "caption", photo, "--json"]
    assert json.loads(subprocess.run(words, capture_output=True, check=True).stdout) == first
    assert first["caption"] == open_model(DEFAULT_MODEL).caption(photo)


def test_a_folder_job_says_how_many_captions_are_unsure(caption, tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    assert "unsure of 1 of these" in " ".join(caption("--sidecars").stderr.split())


def test_overwriting_keeps_the_old_table_and_a_moved_photo_is_told_of(caption, tmp_path):
    assert "not found" not in caption("--out", "all.csv").stderr
    before = (tmp_path / "all.csv").read_bytes()
    (tmp_path / "c.png").unlink()
    result = caption("--out", "all.csv", "--overwrite")
    assert "such as c.png, are not found" in " ".join(result.stderr.split())
    assert (tmp_path / "all.csv.bak").read_bytes() == before
