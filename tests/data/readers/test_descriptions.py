"""A photo library as a training set."""

import pytest
from PIL import ExifTags, Image, PngImagePlugin

from kerascap.data import DataSource, load_data
from kerascap.data.readers.rows import NoCaptions
from kerascap.data.unlabelled import lacks_references
from kerascap.errors import InputError
from tests.sidecar_xmp import described, write_photo, xmp

TEXT = "Un café & 猫"
PACKET = xmp(described(TEXT.replace("&", "&amp;")))


def captions(source):
    return {e.name: e.captions for e in load_data(source).examples}


def test_a_description_is_read_from_each_place_and_each_type_of_photo(tmp_path):
    (notes := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", PACKET.decode())
    names = [
        write_photo(tmp_path / f"a.{kind}", xmp=PACKET).name
        for kind in ("jpg", "webp", "heic", "avif")
    ]
    write_photo(tmp_path / "b.png", pnginfo=notes)
    write_photo(tmp_path / "c.tif", tiffinfo={700: PACKET})
    write_photo(tmp_path / "d.jpg", [(120, TEXT.encode())])
    write_photo(tmp_path / "e.jpg", [(120, b"Older words")], xmp=PACKET)
    for photo, sidecar in [("f.jpg", "f.jpg.xmp"), ("g.JPG", "G.XMP")]:
        write_photo(tmp_path / photo, xmp=xmp(described("Older words")))
        (tmp_path / sidecar).write_bytes(PACKET)
    write_photo(tmp_path / "h.jpg", xmp=PACKET)
    (tmp_path / "h.xmp").write_bytes(xmp(attributes='xmp:Rating="1"'))
    write_photo(tmp_path / "old.jpg", [(120, "Un café".encode("cp1252"))])
    names += ["b.png", "c.tif", "d.jpg", "e.jpg", "f.jpg", "g.JPG", "h.jpg"]
    assert captions(tmp_path) == dict.fromkeys(names, (TEXT,)) | {"old.jpg": ("Un café",)}
    assert "2 from XMP sidecars and 10 from their own" in load_data(tmp_path).notes[0]


def test_the_default_language_is_read_and_paragraphs_are_one_caption(tmp_path):
    items = '<rdf:li xml:lang="de">Ein Hund</rdf:li>'
    items += '<rdf:li xml:lang="x-default">A dog.\n\nWet.</rdf:li>'
    body = f"<dc:description><rdf:Alt>{items}</rdf:Alt></dc:description>"
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        write_photo(tmp_path / split / "a.jpg", xmp=xmp(body))
    found = {(e.name, e.split, e.captions) for e in load_data(tmp_path).examples}
    assert found == {(f"{s}/a.jpg", s, ("A dog. Wet.",)) for s in ("train", "test")}


def test_each_photo_that_gives_no_caption_is_a_problem_with_its_cause(tmp_path):
    (exif := Image.Exif())[ExifTags.Base.ImageDescription] = "Made by an app"
    write_photo(tmp_path / "app.jpg", exif=exif)
    write_photo(tmp_path / "camera.jpg", [(120, b"OLYMPUS DIGITAL CAMERA")])
    for name in ("cut.jpg", "good.jpg", "two.jpg", "two.png"):
        write_photo(tmp_path / name)
    for name, content in {"cut": PACKET[:300], "good": PACKET, "two": PACKET}.items():
        (tmp_path / f"{name}.xmp").write_bytes(content)
    data = load_data(tmp_path)
    assert [e.name for e in data.examples] == ["good.jpg"]
    assert {p.file.name: p.message[:16] for p in data.problems} == {
        "app.jpg": "has no descripti",
        "camera.jpg": "has no descripti",
        "cut.xmp": "is not valid XMP",
        "two.xmp": "could describe s",
    }


def test_other_captions_come_first_unless_descriptions_are_asked_for(tmp_path):
    write_photo(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").write_bytes(PACKET)
    (tmp_path / "notes.txt").write_text("Buy film.\n")
    assert captions(tmp_path) == {"a.jpg": (TEXT,)}
    (tmp_path / "a.txt").write_text("From the text")
    (tmp_path / "notes.txt").unlink()
    assert captions(tmp_path) == {"a.jpg": ("From the text",)}
    assert any("--captions '*.xmp'" in note for note in load_data(tmp_path).notes)
    assert captions(DataSource(str(tmp_path), captions="*.xmp")) == {"a.jpg": (TEXT,)}
    with pytest.raises(InputError, match="Give the folder"):
        load_data(tmp_path / "a.xmp")


def test_a_table_of_image_numbers_outweighs_a_stray_description(tmp_path):
    write_photo(tmp_path / "000000000001.jpg", xmp=PACKET)
    write_photo(tmp_path / "000000000002.jpg")
    (tmp_path / "t.csv").write_text("image_id,caption\n1,A red square\n2,A dark square\n")
    assert list(captions(tmp_path).values()) == [("A red square",), ("A dark square",)]


def test_a_few_descriptions_do_not_make_references_of_a_folder_of_photos(tmp_path):
    source = DataSource(str(tmp_path))
    for name in "abc":
        write_photo(tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.xmp").write_bytes(xmp())
    with pytest.raises(NoCaptions):
        load_data(source)
    (tmp_path / "a.xmp").write_bytes(PACKET)
    assert lacks_references(source)
    (tmp_path / "b.xmp").write_bytes(PACKET)
    assert not lacks_references(source)
    for name in "ab":
        (tmp_path / f"{name}.xmp").write_text("<cut")
    with pytest.raises(InputError, match="a.xmp: is not valid XMP"):
        load_data(source)
