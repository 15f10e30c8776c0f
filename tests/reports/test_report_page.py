import base64
import csv
import html
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kerascap import Captioner
from kerascap.data import DataSource, load_data, write_scenes
from kerascap.features import extract_features
from kerascap.inference.evaluation import evaluate
from kerascap.inference.loading import open_model
from kerascap.reports import evaluations
from kerascap.reports.charts import run_charts
from kerascap.reports.runs import Request, open_runs
from kerascap.runs.run_folder import SETTINGS, Run, RunState
from kerascap.runs.settings_file import changed, read_settings, write_settings
from tests.reports.evaluated import text_of

pytestmark = pytest.mark.slow

MARKUP = '<script>alert(1)</script> $x^$ & "{{ 7 * 7 }}" كلب 犬'


@pytest.fixture(scope="module", autouse=True)
def models():
    """Opens copies of a model once: tracing its search is most of a small report's time."""
    opened = {}

    def open_once(folder, *options):
        key = (folder / "model.json").read_bytes()
        if key not in opened:
            opened[key] = open_model(folder, *options)
        return opened[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluations, "open_model", open_once)
        yield open_once


@pytest.fixture
def copy_run(small_run, tmp_path):
    """Copies the run, with RL's last epoch or else XE's best as the model that it kept."""

    def copy(name="run", rl_won=True, **flags):
        run = Run(shutil.copytree(small_run.folder, tmp_path / name))
        write_settings(run.folder / SETTINGS, changed(read_settings(run.folder / SETTINGS), flags))
        state = run.state
        state.best = state.history[-1] if rl_won else state.records("xe")[-1]
        state.files["best"] = state.files["last" if rl_won else "xe"]
        run.commit()
        return run

    return copy


@pytest.fixture
def report(cli):
    def write(*words):
        result = cli("report", *words)
        assert result.exit_code == 0, result.stderr
        return Path(result.stdout.strip()).read_text(encoding="utf-8")

    return write


def cards(page, title):
    """Each of a gallery's entries, as its name and its CIDErs."""
    section = page.split(f"<h3>{title}</h3>")[1].split("</section>")[0]
    return [
        (html.unescape(re.search("<bdi>(.*?)<", card)[1]), re.findall(r"CIDEr ([\d.]+)", card))
        for card in section.split('class="card"')[1:]
    ]


def thumbnails(page):
    found = re.findall('src="data:image/jpeg;base64,(.*?)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


def write_table(folder, rows):
    folder.mkdir(exist_ok=True)
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("image", "caption", "split"), *rows])


def test_the_page_stands_alone_and_agrees_with_evaluate(copy_run, report, models, scenes):
    run = copy_run()
    page = report(run.folder)
    assert (run.folder / "report.html").is_file()
    assert not re.search(r'https?:|<script|<link|(src|href)="(?!data:|#)', page)
    assert "24 images of\nthe test split, with beam search of width 3" in page
    assert page.count("<svg") == 7 and page.count(">RL epoch<") == page.count(">XE epoch<") == 6
    before, after = (
        evaluate(models(run.path(role)), DataSource(str(scenes))) for role in ("xe", "last")
    )
    assert f"from <b>{before['cider']:.3f}</b> to <b>{after['cider']:.3f}</b>" in page
    low, high = re.search(rf"{after['cider']:.3f}<small>(.*?) to (.*?)<", page).groups()
    assert float(low) < after["cider"] < float(high) and after["signature"] in page

    best, worst = ([float(c[-1]) for _, c in cards(page, title)] for title in ("Best", "Worst"))
    assert best == sorted(best, reverse=True) and worst == sorted(worst)
    assert best[-1] >= worst[-1] and best[0] > after["cider"] > worst[0]
    gains = [float(b) - float(a) for _, (a, b) in cards(page, "Most changed")]
    assert gains[0] == max(gains) > min(gains)
    assert len(thumbnails(page)) == len(best + worst + gains)


def test_the_curves_search_gives_the_score_that_chose_the_model(small_run):
    request = Request(split="val", beam=2)
    (run,) = evaluations.evaluate_runs(open_runs([small_run.folder], request), request)
    for model in run.models:
        cider = model.scorer.score(model.captions_under(model.validated))["cider"]
        assert cider == pytest.approx(model.shown.deciding_score)


def give_search(run, role, beam):
    model = Captioner.load(run.path(role))
    shutil.rmtree(run.path(role))
    replace(model, search=replace(model.search, beam=beam)).save(run.path(role))


def test_models_with_different_searches(copy_run, report, models, scenes, tmp_path):
    mixed, greedy = copy_run("mixed"), copy_run("greedy")
    for run, role, beam in [(mixed, "xe", 1), (mixed, "last", 4), (greedy, "last", 1)]:
        give_search(run, role, beam)

    def cider(role, beam):
        model = models(mixed.path(role))
        return evaluate(model, scenes, search=model.choose_search(beam))["cider"]

    assert f"{cider('xe', 1):.3f}" != f"{cider('xe', 4):.3f}"
    out = tmp_path / "both.html"
    top, own = text_of(report(mixed.folder, greedy.folder, "--out", out)).split("Data:")[:2]
    before, after = cider("xe", 4), cider("last", 4)
    assert f"with beam search of width 4, RL took CIDEr from {before:.3f} to {after:.3f}" in own
    assert f"before RL, greedy search scores {cider('xe', 1):.3f}" in own
    assert "Each model used its own search" in top and f"{cider('last', 1):.3f}" in top
    level = text_of(report(mixed.folder, greedy.folder, "--out", out, "--beam", 1))
    assert "mixed and greedy write the same captions" in level


def test_training_images_are_mentioned_only_if_some_are_scored(copy_run, report, tmp_path):
    run = copy_run()
    write_scenes(tmp_path / "other", train=4, val=2, test=2, seed=7)
    for split in ("all", "train", "val"):
        text = text_of(report(run.folder, "--data", tmp_path / "other", "--split", split))
        assert not re.search(
            "learnt from|trained on|training images are|chose the best epoch", text
        )
    for split in ("all", "train"):
        assert "learnt from 130 of these images" in report(run.folder, "--split", split)


def test_what_one_model_learnt_from_is_left_out_for_all(copy_run, report, scenes, tmp_path):
    data, stranger = load_data(scenes), Path(__file__).parents[1] / "fixtures/format-1/policy"
    mixed = [*data.split("train")[:2], *data.split("test")[:5]]
    write_table(tmp_path / "own", [(e.path.name, e.captions[0], "test") for e in mixed])
    for example in mixed:
        shutil.copy(example.path, tmp_path / "own")
    options = "--data", tmp_path / "own", "--out", tmp_path / "both.html"
    text = text_of(report(copy_run().folder, stranger, *options))
    assert "Against the first" in text and text.count("Left out: 2 of the images") == 2


def test_a_start_that_was_kept_for_want_of_evidence_is_not_set_against_rl(copy_run):
    run = copy_run(rl_won=False)
    state = replace(run.state, files=run.state.files | {"trained": "model-trained"})
    (reported,) = open_runs([run.folder], Request())
    assert [model.label for model in reported.shown_models(state)] == ["Model"]
    assert "model-trained" in " ".join(reported.notes(state))


def test_a_tiny_set_with_no_test_split_and_markup_in_its_text(copy_run, report, tmp_path):
    name = "it's $a$ & שלום.png"
    write_table(tmp_path / "own", [(name, MARKUP, "val"), ("b.png", MARKUP, "train")])
    Image.new("RGB", (1200, 300), "red").save(tmp_path / "own" / name)
    Image.new("RGB", (30, 30), "blue").save(tmp_path / "own" / "b.png")
    page = report(copy_run("R&D $1$").folder, "--data", tmp_path / "own")
    assert "<script" not in page and f'<li dir="auto">{MARKUP}' in html.unescape(page)
    assert "<bdi>R&amp;D $1$</bdi>" in page and cards(page, "Best")[0][0] == name
    assert "<h3>Worst" not in page and "95% interval" not in page
    assert thumbnails(page)[0].size == (400, 100)
    for note in ("no test split", "Only 1 image", "validation split differs"):
        assert note in page


def test_features_with_no_image_files(copy_run, report, scenes, tmp_path):
    rows = [(f"{n}.jpg", "a red circle", split) for n, split in enumerate(["val", "test"] * 2)]
    write_table(tmp_path / "own", rows)
    features = tmp_path / "features.npz"
    vectors = extract_features([load_data(scenes).examples[0].path], "pixels")[:].repeat(4, axis=0)
    np.savez(features, names=[row[0] for row in rows], features=vectors)
    page = report(copy_run(data=str(tmp_path / "own"), features=str(features)).folder)
    assert "No image file" in page and not thumbnails(page)
    assert [cards(page, title)[0][0] for title in ("Best", "Worst")] == ["1.jpg", "3.jpg"]


def test_several_runs_are_compared_only_on_the_same_images(
    copy_run, report, scenes, tmp_path, monkeypatch
):
    tested = load_data(scenes).split("test")[:3]
    write_table(tmp_path / "own", [(e.path.name, e.captions[0], "val") for e in tested])
    for example in tested:
        shutil.copy(example.path, tmp_path / "own")
    copy_run("rl"), copy_run("other", rl_won=False, data=str(tmp_path / "own"))
    xe = copy_run("xe", rl_won=False, method="xe", rl_epochs=0)
    xe.state.history, xe.state.files = xe.state.records("xe"), {"best": "model-xe"}
    xe.commit()
    empty = copy_run("empty")
    empty.state = RunState()
    empty.commit()
    monkeypatch.chdir(tmp_path)
    page = report("xe", "rl", "other", "empty", "./rl")
    assert (tmp_path / "report.html").is_file()
    top, xe_part, rl_part, other_part, empty_part = page.split('<section id="run-')
    assert "different images" in top and top.count("Against the first") == 1
    gain = re.search(r">[+-](\d\.\d+)</span>", rl_part)[1]
    assert f">-{gain}</span>" in top and "<th>method</th>" in top and "<th>seed</th>" not in top
    assert "RL epoch" not in xe_part and "After RL" not in xe_part and "Most changed" not in xe_part
    assert "No RL epoch beat" in other_part and "After RL<small>RL epoch 2<" in other_part
    assert "saved no model" in empty_part


def test_a_model_folder_of_format_1_needs_only_data(cli, report, scenes, tmp_path):
    model = Path(__file__).parents[1] / "fixtures" / "format-1" / "policy"
    assert "Add --data" in cli("report", model).stderr
    page = report(model, "--data", scenes, "--beam", 1, "--out", tmp_path / "new" / "page.html")
    assert "greedy search" in page and "<svg" not in page and len(cards(page, "Best")) == 6


@pytest.mark.parametrize(
    ("rl_won", "finished", "shown", "note"),
    [
        (True, False, ["model-xe", "model-last"], "unfinished"),
        (True, True, ["model-xe", "model-last"], "diverged"),
        (False, False, ["model-xe"], "No RL model was saved"),
    ],
)
def test_a_run_that_stopped_in_rl_says_so(copy_run, rl_won, finished, shown, note):
    run = copy_run(rl_won=rl_won)
    del run.state.files["last"]
    state = replace(run.state, finished=finished, stages_done=["xe"])
    (reported,) = open_runs([run.folder], Request())
    assert [model.folder.name for model in reported.shown_models(state)] == shown
    assert note in " ".join(reported.notes(state))


def test_rl_straight_from_another_model_starts_at_epoch_0(copy_run):
    run = copy_run(init="gone", epochs=0)
    start = {"stage": "start", "epoch": 0, "val_cider": 0.5}
    state = replace(run.state, history=[start, *run.state.records("rl")], xe_epoch=0)
    (reported,) = open_runs([run.folder], Request())
    assert [m.epoch for m in reported.shown_models(state)] == ["the starting model", "RL epoch 2"]
    charts = {chart.title: chart.svg for chart in run_charts(state)}
    assert "XE training loss" not in charts and "XE epoch" not in charts["Validation CIDEr"]


def test_moved_data_is_named_with_its_flags(cli, copy_run, scenes, tmp_path):
    run = copy_run(data=str(tmp_path / "gone"), images=str(tmp_path / "photos"))
    result = cli("report", run.folder)
    assert result.exit_code == 1 and "gone" in result.stderr
    assert "--data and --images" in result.stderr
    (reported,) = open_runs([run.folder], Request({"data": str(scenes), "images": str(scenes)}))
    assert reported.source.data == str(scenes)


def test_other_data_does_not_get_the_runs_own_images(copy_run, scenes, tmp_path):
    run = copy_run(images=str(scenes / "images"), encoding="cp1252")
    (other,) = open_runs([run.folder], Request({"data": str(tmp_path)}))
    (same,) = open_runs([run.folder], Request({"data": str(scenes)}))
    assert other.source == DataSource(str(tmp_path)) and same.source.encoding == "cp1252"


def test_only_an_earlier_report_is_replaced(cli, copy_run, report, tmp_path):
    run = copy_run()
    run.state = RunState()
    run.commit()
    assert report(run.folder) == report(run.folder)
    refused = {
        SETTINGS: "not a kerascap report",
        "model": "folder",
        f"{SETTINGS}/a": "Cannot write",
    }
    for name, message in refused.items():
        result = cli("report", run.folder, "--out", run.folder / name)
        assert result.exit_code == 1 and message in result.stderr
    assert json.loads((run.folder / SETTINGS).read_bytes())["encoder"] == "pixels"
    assert "is not a run" in cli("report", tmp_path).stderr
