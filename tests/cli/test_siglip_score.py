import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from kerascap.data import DataSource, load_data, write_scenes
from kerascap.data.trained_on import record_of
from kerascap.data.unlabelled import split_photos
from kerascap.errors import InputError
from kerascap.features.siglip import Siglip
from kerascap.inference import evaluate, open_model

MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "merge"
ALONE = {"siglip_score", "mean_length", "distinct", "dangling", "repeats"}
FOOTER = {"images", "left_out", "signature", "unit", "warnings"}
pytestmark = pytest.mark.usefixtures("small_siglip")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Captioned `scenes`, and the same 12 `photos` alone."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(write_scenes(tmp_path / "scenes", 5, 2, 5, seed=3) / "images", "photos")


def names(pattern="*"):
    return sorted(path.name for path in Path("photos").glob(f"{pattern}.png"))


def write(file, images, texts):
    entries = [{"image_id": n, "caption": texts[i % len(texts)]} for i, n in enumerate(images)]
    Path(file).write_text(json.dumps(entries))
    return file


def expected(file):
    entries, siglip = json.loads(Path(file).read_text()), Siglip()
    photos = siglip.photos([Path("photos", entry["image_id"]) for entry in entries])
    return 100 * np.diag(photos @ siglip.texts([entry["caption"] for entry in entries]).T)


def report(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(result):
    assert result.exit_code == 1
    return " ".join(result.stderr.split())


@pytest.mark.slow
def test_it_is_the_mean_cosine_beside_the_other_scores(cli):
    a = write("a.json", names("test*")[::-1], ["a red circle", "a dog", "a cat"])
    b = write("b.json", names("test*")[::-1], ["the large blue square"])
    plain = report(cli("score", a, "scenes", "--json"))
    both = report(cli("score", a, "scenes", "--siglip", "--json"))
    assert both.pop("siglip_score") == pytest.approx(expected(a).mean(), abs=1e-3)
    fixed = write("c.json", names("test*"), [both["floor"]["caption"]])
    assert both["floor"].pop("siglip_score") == pytest.approx(expected(fixed).mean(), abs=1e-3)
    assert both == plain
    row = report(cli("compare", a, b, "scenes", "--siglip", "--json"))["siglip_score"]
    gains = expected(b) - expected(a)
    assert row["difference"] == pytest.approx(gains.mean(), abs=1e-3)
    low, high = row["interval"]
    assert gains.min() - 1e-3 < low < row["difference"] < high < gains.max() + 1e-3
    empty = cli("score", write("c.json", names(), [" "]), "photos", "--siglip").stdout
    assert "SigLIP   0.0000" in empty and "CIDEr" not in empty


@pytest.mark.slow
def test_every_photo_that_the_model_did_not_learn_from_is_scored(cli):
    model, photos = open_model(MODEL), split_photos(DataSource("photos")).examples
    model.trained_on = record_of(photos[:3])
    said = evaluate(model, "photos", results="a.json", siglip=True)
    assert said.keys() == ALONE | FOOTER
    assert (said["images"], said["left_out"]["trained_images"]) == (9, 3)
    assert said["siglip_score"] == pytest.approx(expected("a.json").mean(), abs=1e-3)
    again = report(cli("score", "a.json", "photos", "--siglip", "--json"))
    assert again | {"signature": ""} == said | {"signature": ""}
    other = write("b.json", names(), ["a dog"])
    compared = report(cli("compare", other, "a.json", "photos", "--siglip", "--json"))
    assert compared.keys() == {"siglip_score", "resamples", "seed"} | FOOTER
    assert compared["siglip_score"]["b"] == pytest.approx(said["siglip_score"])
    whole = evaluate(model, "photos", "all", siglip=True)
    assert whole["images"] == 12 and "learnt from 3" in whole["warnings"][-1]
    model.trained_on = record_of(photos)
    with pytest.raises(InputError, match="learnt from all 12"):
        evaluate(model, "photos", siglip=True)


@pytest.mark.slow
def test_our_own_captions_are_no_references_unless_asked_for(cli):
    assert cli("caption", "photos", "--model", MODEL, "--sidecars").exit_code == 0
    assert "--siglip" in refusal(cli("evaluate", MODEL, "photos"))
    words = "evaluate", MODEL, "photos", "--siglip", "--json"
    said = report(cli(*words))
    assert said.keys() == ALONE | FOOTER and said["images"] == 12
    assert {"cider", "siglip_score"} <= report(cli(*words, "--keep-generated")).keys()


@pytest.mark.slow
def test_the_html_report_shows_it(cli):
    said = report(cli("evaluate", MODEL, "scenes", "--siglip", "--json"))
    assert cli("report", MODEL, "--data", "scenes", "--siglip", "--out", "r.html").exit_code == 0
    row = Path("r.html").read_text("utf-8").partition(">SigLIP</th>")[2].partition("</tr>")[0]
    assert all(f"<td>{scores['siglip_score']:.3f}<" in row for scores in (said, said["floor"]))


@pytest.mark.slow
def test_the_html_report_scores_a_run_without_captions(cli):
    Path("own").mkdir()
    shutil.move("photos", "own/train")
    shutil.move(write_scenes("more", 0, 24, 0, seed=4) / "images", "own/val")
    words = "--init", MODEL, "--reward", "siglip", "--rl-epochs", 1, "--out", "run"
    assert cli("train", "own", *words).exit_code == 0
    assert cli("report", "run", "--siglip").exit_code == 0
    page = Path("run/report.html").read_text("utf-8")
    assert page.partition(">SigLIP</th>")[2].partition("</tr>")[0].count("<td>") == 3
    said = report(cli("evaluate", "run", "own", "--siglip", "--json"))
    assert (said["images"], said["left_out"]["trained_images"]) == (24, 12)


def test_what_cannot_be_scored_is_refused_before_any_work(cli, monkeypatch):
    monkeypatch.delattr(Siglip, "texts")
    every, test = write("a.json", names(), ["a dog"]), write("t.json", names("test*"), ["a dog"])
    np.savez("f.npz", names=names(), features=np.ones((12, 768), "f4"))
    for words in ["evaluate", MODEL], ["score", every], ["compare", every, every]:
        assert "--siglip scores" in refusal(cli(*words, "photos"))
        alone = *words, "photos", "--siglip"
        assert "--features needs data with ref" in refusal(cli(*alone, "--features", "f.npz"))
        assert "has no test photos" in refusal(cli(*alone, "--split", "test"))
    alone = "score", every, "photos", "--siglip"
    assert "--meteor needs data with ref" in refusal(cli(*alone, "--meteor"))
    assert "--objects needs data with ref" in refusal(cli(*alone, "--objects", "o.json"))
    assert "is in the train split, not val" in refusal(cli(*alone, "--split", "val"))
    inside = "photos/results.json"
    assert "outside" in refusal(cli("evaluate", MODEL, "photos", "--siglip", "--results", inside))
    assert "outside" in refusal(cli("score", shutil.copy(every, inside), "photos", "--siglip"))
    load_data("scenes").split("test")[0].path.unlink()
    features = "evaluate", MODEL, "--features", "f.npz"
    for words in features, ["score", test], ["compare", test, test]:
        assert "1 of the 5 cannot be read" in refusal(cli(*words, "scenes", "--siglip"))
