"""`caption --from`: a corrected table in place of a model."""

import json
from pathlib import Path

import pytest

from kerascap.data import load_data
from kerascap.data.images import ImageError
from kerascap.data.xmp import Packet
from kerascap.destinations.corrections import Corrections
from kerascap.destinations.sidecars import Sidecars
from kerascap.destinations.table import Table
from kerascap.destinations.xmp import XmpSidecars
from kerascap.errors import InputError
from tests.sidecar_xmp import write_photo

ALL = ["a.jpg", "b.jpg", "c.jpg"]


def correct(table, old, new):
    Path(table).write_bytes(Path(table).read_bytes().replace(old.encode(), new.encode(), 1))


def captions(data="."):
    return {e.name: (e.captions[0], bool(e.generated)) for e in load_data(Path(data)).examples}


def files():
    return {file: (file.read_bytes(), file.stat().st_ino) for file in Path().iterdir()}


@pytest.mark.parametrize("name", ["../t.csv", "../t.jsonl"])
@pytest.mark.parametrize(("flag", "kind"), [("--sidecars", Sidecars), ("--xmp", XmpSidecars)])
def test_a_correction_replaces_the_models_caption_and_is_a_persons_from_then_on(
    job, cli, name, flag, kind
):
    job(Table(Path(name)), *ALL)
    job(kind(), *ALL)
    uncorrected = Path(name).read_bytes()
    for old, new in [("one sees a bee", "My bee"), ("My bee", "My own bee")]:
        correct(name, old, new)
        assert cli("caption", ".", "--from", name, flag).exit_code == 0
        assert captions()["b.jpg"] == (new, False)
    assert captions() == captions(name) and captions()["a.jpg"] == ("one sees an ant", True)
    before = files()
    assert cli("caption", "--from", name, flag).exit_code == 0 and files() == before
    assert job(kind(overwrite=True), *ALL, model="two") == ["a.jpg", "c.jpg"]
    Path(name).write_bytes(uncorrected)
    assert "b.jpg keeps its corrected" in cli("caption", "--from", name, flag).stderr
    assert captions()["b.jpg"] == ("My own bee", False)


@pytest.mark.parametrize(("flag", "file"), [("--sidecars", "a.txt"), ("--xmp", "a.jpg.xmp")])
def test_what_a_person_changed_beside_the_photo_stays_and_is_told_of(job, cli, flag, file):
    Path("../t.csv").write_text("image,caption\na.jpg,From the table\n")
    cli("caption", ".", "--from", "../t.csv", flag)
    correct(file, "From the table", "Later words")
    said = " ".join(cli("caption", ".", "--from", "../t.csv", flag, "--overwrite").stderr.split())
    assert "a person may have written or corrected (1" in said and "2 have none there" in said
    assert captions() == {"a.jpg": ("Later words", False)}


def test_a_row_names_its_model_and_a_corrected_one_is_never_unsure(job, cli):
    job(Table(Path("t.csv")), *ALL)
    Path("t.csv").write_bytes(
        Path("t.csv").read_bytes().replace(b",", b";").replace(b"0.5", b"0,2")
    )
    correct("t.csv", "one sees a bee", "'-3 bees")
    correct("t.csv", "one sees a cow", "")
    a, b, c = map(Corrections(Path("t.csv")).row, map(Path, ALL))
    assert (a.caption, a.confidence, a.unsure, a.model.name) == (
        "one sees an ant",
        0.2,
        True,
        "one",
    )
    assert (b.caption, b.unsure, c) == ("-3 bees", False, None)
    printed = cli("caption", "--from", "t.csv", "--json", "--min-confidence", 0.5).stdout
    assert [json.loads(line)["caption"] for line in printed.splitlines()] == [None, "-3 bees"]
    Path("again.jsonl").write_text(printed)
    assert captions("again.jsonl") == {"b.jpg": ("-3 bees", False)}


def test_an_unsure_row_is_accepted_by_giving_it_the_confidence_1(job):
    job(Table(Path("t.csv")), "a.jpg")
    for old, new, unsure in ("0.5000", "0.1000", True), ("0.1000", "1", False):
        correct("t.csv", old, new)
        assert Corrections(Path("t.csv")).row(Path("a.jpg")).unsure == unsure


def test_rows_go_by_their_photos_content(job, cli, told):
    job(Table(Path("t.csv")), *ALL)
    correct("t.csv", "one sees an ant", "My ant")
    correct("t.csv", "one sees a bee", "My bee")
    Path("a.jpg").rename("moved.jpg")
    Path("b.jpg").write_text("a bee, cropped")
    Path("c.jpg").write_text("a cat")
    table = Corrections(Path("t.csv"))
    table.tell_of_lost()
    assert "1 corrected rows of t.csv were not used" in told()
    assert table.row(Path("moved.jpg")).caption == "My ant" and not table.row(Path("c.jpg"))
    assert table.row(Path("b.jpg")).caption == "My bee" and "b.jpg has changed" in told()
    table.tell_of_lost()
    assert not told()


def test_corrected_tags_replace_ours_in_xmp(job, cli):
    job(Table(Path("../t.csv")), *ALL, tagger="near")
    job(XmpSidecars(), *ALL, tagger="near")
    correct("../t.csv", "near; an ant", "ant;insect ")
    cli("caption", "--from", "../t.csv", "--xmp")
    job(XmpSidecars(overwrite=True), *ALL, tagger="far")
    tags = [Packet(Path(f"{name}.xmp").read_bytes()).get("dc:subject") for name in ALL[:2]]
    assert tags == [["ant", "insect"], ["far", "a bee"]]


def test_show_draws_the_corrected_captions(tmp_path, cli, monkeypatch):
    photo, drawn = write_photo(tmp_path / "a.jpg"), []
    monkeypatch.setattr("kerascap.reports.sheet.draw_sheet", lambda _, rows: drawn.extend(rows))
    (table := tmp_path / "t.csv").write_text('Caption,Image\n"Mine,\non two lines",a.jpg')
    result = cli("caption", photo, "--from", table, "--show", tmp_path / "s.png", "--model", "none")
    assert drawn == [(photo, "Mine, on two lines")] and "no use of --model" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "has no rows"),
        (b"photo,text\na.jpg,Mine\n", "with image and caption"),
        (b"image,caption\na.jpg,Caf\xe9\n", "not in UTF-8"),
        (b"image,caption\na.jpg,One, two\n", "line 2 has more cells"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(job, content, cause):
    if content is not None:
        Path("t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"--from t.csv .*{cause}"):
        Corrections(Path("t.csv"))


def test_a_spreadsheets_error_is_no_caption(job):
    Path("t.csv").write_text("image,caption\na.jpg,#NAME?\n")
    with pytest.raises(ImageError, match="a.jpg: in t.csv, the caption is empty"):
        Corrections(Path("t.csv")).row(Path("a.jpg"))


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--from", "t.csv", "--out", "u.csv"],
        ["a.jpg", "--style", "detailed", "--prompt", "What?"],
        ["a.jpg", "--attention", "s.png", "--prefix", "ohwx"],
        ["a.jpg", "--attention", "s.png", "--style", "detailed"],
    ],
)
def test_bad_usage(cli, words):
    assert cli("caption", *words).exit_code == 2
