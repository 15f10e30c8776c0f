"""The files of `caption --xmp`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from kerascap.data import load_data
from kerascap.data.images import ImageError
from kerascap.data.provenance import photo_fingerprint
from kerascap.data.xmp import Packet
from kerascap.destinations.rows import Author, Row
from kerascap.destinations.xmp import XmpSidecars
from tests.sidecar_xmp import bag, described, write_photo, xmp

ALL = ["a.jpg", "b.jpg", "c.jpg"]
EDITED = xmp(
    '<darktable:history><rdf:Seq><rdf:li darktable:operation="flip" darktable:params="ff"/>'
    "</rdf:Seq></darktable:history><!-- a remark -->"
    f'<xmpMM:Pantry><rdf:Bag><rdf:li><rdf:Description xmpMM:InstanceID="1">{described("A layer")}'
    "</rdf:Description></rdf:li></rdf:Bag></xmpMM:Pantry>"
    + described("Café &amp; co", "dc:title", "fr")
    + bag("dc:subject", "Paris")
    + bag("lr:hierarchicalSubject", "France|Paris"),
    'xmp:Rating="4" xmp:Label="two&#xA;lines"',
)


def held(file, name="dc:description"):
    return Packet(Path(file).read_bytes()).get(name)


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text("utf-8").replace(old, new, 1), "utf-8")


def written(photo, caption="A new caption", tags=None):
    author = Author("one", "1" * 16, "2" * 16 if tags else "")
    row = Row(photo, photo_fingerprint(photo), caption, -1.0, 0.5, author, tags=tags)
    sidecars = XmpSidecars()
    if sidecars.lacking({photo: row.digest}, author):
        sidecars.add(row)
    sidecars.flush()
    return Path(f"{photo}.xmp")


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_exiftool_reads_what_we_wrote_and_every_other_tag_as_before(job):
    def tags():
        words = ["exiftool", "-j", "-G1", "-struct", "-xmp:all", "-warning", "-ext", "xmp", "."]
        return {t.pop("SourceFile"): t for t in json.loads(subprocess.check_output(words))}

    Path("a.jpg.xmp").write_bytes(EDITED)
    before, text = tags()["./a.jpg.xmp"], '<b>猫</b> & "so" ]]> &amp; 🐈'
    for photo in ("a.jpg", "b.jpg"):
        written(Path(photo), f"{text}\x1b", ["ant", "paris", "a<b"])
    merged, new = map(tags().get, ["./a.jpg.xmp", "./b.jpg.xmp"])
    ours = {"XMP-dc:Description": text, "XMP-dc:Subject": ["Paris", "ant", "a<b"]}
    assert {k: v for k, v in merged.items() if "kerascap" not in k} == before | ours
    assert new["XMP-dc:Description"] == text and "ExifTool:Warning" not in new
    assert new["XMP-dc:Subject"] == new["XMP-lr:HierarchicalSubject"] == ["ant", "paris", "a<b"]


def test_it_resumes_and_replaces_only_what_is_still_ours(job, told):
    assert job(XmpSidecars(), *ALL) == ALL and job(XmpSidecars(), *ALL) == []
    assert job(XmpSidecars(), *ALL, model="two") == [] and "only --overwrite" in told()
    edit("b.jpg.xmp", "one sees a bee", "My bee")
    assert job(XmpSidecars(overwrite=True), *ALL, model="two") == ["a.jpg", "c.jpg"]
    assert "a person may have written or corrected (1, such as for b.jpg)" in told()
    Path("c.jpg").write_text("a cat")
    assert job(XmpSidecars(), *ALL, model="two") == ["c.jpg"]
    assert [held(f"{name}.xmp") for name in ALL] == [
        ["two sees an ant"],
        ["My bee"],
        ["two sees a cat"],
    ]
    assert Path("a.jpg").read_text() == "an ant" and len(list(Path().iterdir())) == 6


def test_no_caption_makes_no_file_and_clears_only_that_of_a_replaced_photo(job):
    job(XmpSidecars(), "a.jpg", "b.jpg")
    Path("a.jpg").write_text("an ape")
    job(XmpSidecars(overwrite=True), *ALL, blank=True)
    assert (held("a.jpg.xmp"), held("b.jpg.xmp")) == ([], ["one sees a bee"])
    assert not Path("c.jpg.xmp").exists()


def test_a_sidecar_that_is_moved_with_its_photo_is_still_known_as_ours(job, tmp_path):
    job(XmpSidecars(), *ALL)
    edit("b.jpg.xmp", "one sees a bee", "My bee")
    (album := tmp_path / "album").mkdir()
    for name in ("a.jpg", "a.jpg.xmp", "b.jpg", "b.jpg.xmp"):
        Path(name).rename(album / f"new-{name}")
    found = {e.name: (e.captions, bool(e.generated)) for e in load_data(album).examples}
    assert found == {"new-a.jpg": (("one sees an ant",), True), "new-b.jpg": (("My bee",), False)}


@pytest.mark.parametrize(
    ("there", "used"),
    [
        (["a.xmp"], ["a.xmp"]),
        (["a.XMP", "a.CR2"], ["a.XMP"]),
        (["a.jpg.XMP"], ["a.jpg.XMP"]),
        (["a.xmp", "a.jpg.xmp"], ["a.jpg.xmp", "a.xmp"]),
        (["a.xmp", "a.png"], ["a.jpg.xmp"]),
        (["a.png.xmp", "a.png", "a.CR2.xmp"], ["a.jpg.xmp"]),
    ],
)
def test_it_uses_the_sidecars_that_are_there_and_the_rating_stays(job, there, used):
    for name in there:
        Path(name).write_bytes(xmp(attributes='xmp:Rating="4"'))
    job(XmpSidecars(), "a.jpg")
    assert sorted(f.name for f in Path().glob("a.*") if b"one sees" in f.read_bytes()) == used
    assert held(used[0], "xmp:Rating") == ["4"] * ("a.png.xmp" not in there)


@pytest.mark.parametrize(
    "content",
    [
        xmp(described("Mine")),
        xmp(described("Meins", language="de-DE")),
        xmp(attributes='dc:description="Mine"'),
        xmp("<dc:description>Mine</dc:description>"),
        xmp(described("My own ant", "tiff:ImageDescription")),
        xmp(described("Mine")).replace(b"dc:", b"terms:").replace(b":dc=", b":terms="),
        xmp(described("Mine")).decode().encode("utf-16"),
    ],
)
def test_a_persons_description_stays_however_it_is_written(job, content):
    Path("a.xmp").write_bytes(content)
    assert job(XmpSidecars(overwrite=True), "a.jpg") == []
    job(XmpSidecars(overwrite=True), "a.jpg", tagger="near")
    assert held("a.xmp") == Packet(content).get("dc:description")
    assert held("a.xmp", "dc:subject") == ["near", "an ant"]


@pytest.mark.parametrize(
    "content",
    [b"", xmp(described(" ")), xmp("<dc:description/>"), xmp(described("OLYMPUS DIGITAL CAMERA "))],
)
def test_an_empty_description_or_a_cameras_gives_way(job, content):
    Path("a.xmp").write_bytes(content)
    job(XmpSidecars(), "a.jpg")
    assert held("a.xmp") == ["one sees an ant"]
    assert Path("a.xmp").read_text("utf-8").count("<dc:description") == 1


def test_one_written_while_the_job_runs_stays(job):
    sidecars, row = XmpSidecars(), job.row("a.jpg")
    assert sidecars.lacking({row.photo: row.digest}, row.model)
    Path("a.jpg.xmp").write_bytes(mine := xmp(described("Mine")))
    sidecars.add(row)
    assert Path("a.jpg.xmp").read_bytes() == mine


def test_no_sidecar_hides_a_description_inside_the_photo(tmp_path):
    def exif(text):
        (tags := Image.Exif())[ExifTags.Base.ImageDescription] = text
        return tags

    for name, metadata, is_mine in [
        ("xmp.jpg", {"xmp": xmp(described("Mine"))}, True),
        ("iptc.jpg", {"iptc": [(120, b"Mine")]}, True),
        ("exif.jpg", {"exif": exif("My own ant")}, True),
        ("camera.jpg", {"exif": exif("SONY DSC     ")}, False),
        ("phone.jpg", {"exif": exif("dav")}, False),
        ("damaged.jpg", {"xmp": b"<x"}, False),
    ]:
        assert written(write_photo(tmp_path / name, **metadata)).exists() != is_mine, name


def test_a_new_sidecar_starts_with_the_photos_rating_and_keywords_but_not_its_edits(tmp_path):
    photo = write_photo(tmp_path / "a.jpg", [(80, "Zoë".encode()), (120, b"Mine")], xmp=EDITED)
    before = photo.read_bytes()
    sidecar = written(photo, tags=["ant"])
    expected = {
        "dc:description": ["Mine"],
        "dc:creator": ["Zoë"],
        "dc:title": ["Café & co"],
        "xmp:Rating": ["4"],
        "dc:subject": ["Paris", "ant"],
        "lr:hierarchicalSubject": ["France|Paris", "ant"],
    }
    assert {name: held(sidecar, name) for name in expected} == expected
    assert b'"fr"' in sidecar.read_bytes() and b"flip" not in sidecar.read_bytes()
    assert photo.read_bytes() == before


def test_a_librarys_copies_of_our_caption_do_not_pass_for_a_persons(tmp_path):
    sidecar = written(photo := write_photo(tmp_path / "a.jpg"), "The first one")
    packet = Packet(sidecar.read_bytes())
    packet.set("tiff:ImageDescription", ["The first one"])
    sidecar.write_bytes(packet.content())
    write_photo(photo, [(120, b"The first one")])
    written(photo, "The second one")
    assert held(sidecar) == held(sidecar, "tiff:ImageDescription") == ["The second one"]
    assert load_data(tmp_path).examples[0].generated == ("The second one",)


def test_new_tags_replace_only_those_that_we_added(job, told):
    Path("a.jpg.xmp").write_bytes(xmp(bag("dc:subject", "Mine", "an ant")))
    Path("b.jpg.xmp").write_bytes(EDITED)
    job(XmpSidecars(), *ALL)
    assert job(XmpSidecars(), *ALL, tagger="near") == ALL
    assert "tags of 1 photos, such as in b.jpg.xmp" in told()
    assert job(XmpSidecars(), *ALL, tagger="near") == []
    edit("b.jpg.xmp", "<rdf:li>near</rdf:li>", "")
    edit("c.jpg.xmp", 'xmptk="kerascap"', 'xmptk="Exiv2"')
    assert job(XmpSidecars(), *ALL, model="two", tagger="far") == ["a.jpg", "c.jpg"]
    assert held("a.jpg.xmp", "dc:subject") == ["Mine", "an ant", "far"]
    assert held("b.jpg.xmp", "dc:subject") == ["Paris", "a bee"]
    assert held("c.jpg.xmp", "lr:hierarchicalSubject") == ["far", "a cow"]
    assert held("c.jpg.xmp") == ["one sees a cow"]


@pytest.mark.parametrize(
    "content",
    [
        EDITED[:-60],
        b"my notes",
        b"<notes/>",
        b'<!DOCTYPE x [<!ENTITY e SYSTEM "b.jpg">]>' + xmp(described("&e;", "dc:title")),
    ],
)
def test_a_file_that_is_not_xmp_is_reported_and_left(job, content):
    Path("a.jpg.xmp").write_bytes(content)
    with pytest.raises(ImageError, match=r"a.jpg.xmp: is not valid XMP \(.+\); mend or remove"):
        job(XmpSidecars(overwrite=True), "a.jpg")
    assert Path("a.jpg.xmp").read_bytes() == content


def test_a_sidecar_keeps_its_mode_and_no_link_is_written_through(job):
    Path("a.xmp").write_bytes(EDITED)
    Path("a.xmp").chmod(0o660)
    Path("b.xmp").symlink_to("a.xmp")
    with pytest.raises(ImageError, match="b.xmp: is a link"):
        job(XmpSidecars(), "b.jpg")
    job(XmpSidecars(), "a.jpg")
    assert held("a.xmp") == ["one sees an ant"] and Path("a.xmp").stat().st_mode & 0o777 == 0o660


def test_a_read_only_sidecar_stays_even_for_root_and_a_written_one_looks_new(job):
    (sidecar := Path("a.xmp")).write_bytes(EDITED)
    os.utime(sidecar, (0, 0))
    sidecar.chmod(0o444)
    with pytest.raises(ImageError, match="a.xmp: .*read-only"):
        job(XmpSidecars(), "a.jpg")
    assert sidecar.read_bytes() == EDITED and not list(Path().glob(".draft*"))
    sidecar.chmod(0o644)
    job(XmpSidecars(), "a.jpg")
    assert sidecar.stat().st_mtime > 0  # by which libraries notice it
