import json
import struct
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from kerascap import Captioner
from kerascap.data import load_image, sample_scenes
from kerascap.data.images import MAX_PIXELS
from kerascap.export import export_tflite
from kerascap.formats.manifest import FORMAT_VERSION, MANIFEST
from kerascap.formats.search import Search
from kerascap.inference.lite import LiteCaptioner
from kerascap.inference.lite_search import beam_search
from tests.web_page import SCREEN, phone, what_is_missing

pytestmark = pytest.mark.skipif(bool(what_is_missing()), reason=str(what_is_missing()))

SCENES = [Image.fromarray(scene) for scene in sample_scenes(2)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    policy = Captioner.load(Path(__file__).parent / "fixtures" / "format-1" / "policy")
    return export_tflite(policy, tmp_path_factory.mktemp("web") / "model.tflite")


@pytest.fixture(scope="module")
def browser():
    with phone() as page:
        yield page


@pytest.fixture
def page(browser, model):
    """The page with its model ready. Loading is slow, so tests share it while it stays so."""
    if browser.server.replaced.get("/model.tflite") != model:
        browser.open(model)
        assert browser.settled("status") == ("ready", "model.tflite: pixels, float32, beam 3")
    return browser


def saved(image, path, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path, exif=exif, **options)
    return path


def noise(width, height, channels=3):
    rng = np.random.default_rng(0)
    return Image.fromarray(rng.integers(0, 256, (height, width, channels), np.uint8))


def assert_caption_is_pythons(page, model, photo):
    found, [wanted] = page.caption(), LiteCaptioner(model).describe([photo])
    assert found.text == wanted.text
    assert found.score == pytest.approx(wanted.score, abs=1e-4)
    return found.text


def assert_pixels_are_pythons(page, photo, size=32):
    page.server.replaced["/photo"] = photo
    script = """return import("/pixels.js").then(async ({ loadPixels }) =>
        [...await loadPixels(await (await fetch("/photo")).blob(), arguments[0])])"""
    found = np.reshape(page.browser.execute_script(script, size), (size, size, 3))
    np.testing.assert_array_equal(found, load_image(photo, size), photo.name)


def test_captions_are_pythons_from_either_button(page, model, tmp_path):
    captions = set()
    for n, scene in enumerate(SCENES):
        photo = saved(scene.rotate(90), tmp_path / f"{n}.jpg", orientation=6)
        page.pick(photo, ["camera", "gallery"][n % 2])
        captions.add(assert_caption_is_pythons(page, model, photo))
    assert len(captions) > 1


def test_a_photo_larger_than_a_phones_canvas(page, model, tmp_path):
    large = saved(SCENES[0].resize((5000, 3400), Image.Resampling.NEAREST), tmp_path / "large.jpg")
    page.pick(large)
    assert_caption_is_pythons(page, model, large)


def test_a_second_pick_while_busy_wins(page, model, tmp_path):
    first, second = (saved(SCENES[n], tmp_path / f"{n}.png") for n in range(2))
    # The second pick is made by the page itself, at the moment that the first goes to the worker.
    script = """
        const pick = new DataTransfer(), gallery = document.getElementById("gallery");
        pick.items.add(new File([Uint8Array.from(arguments[0])], "second.png"));
        const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (message) {
            Worker.prototype.postMessage = post;
            this.postMessage(message);
            gallery.files = pick.files;
            queueMicrotask(() => gallery.dispatchEvent(new Event("change")));
        };"""
    page.browser.execute_script(script, list(second.read_bytes()))
    page.pick(first)
    assert assert_caption_is_pythons(page, model, second) != LiteCaptioner(model).caption(first)


@pytest.mark.parametrize("suffix", ["jpg", "webp"])
def test_every_orientation_gives_pythons_pixels(page, tmp_path, suffix):
    for orientation in range(1, 9):
        photo = saved(noise(90, 50), tmp_path / f"{orientation}.{suffix}", orientation)
        assert_pixels_are_pythons(page, photo)


@pytest.mark.parametrize("shape", [(1, 1), (20, 31), (4200, 270), (270, 4200), (70, 50, 4)])
def test_pixels_are_pythons_across_tiles_and_under_transparency(page, tmp_path, shape):
    assert_pixels_are_pythons(page, saved(noise(*shape), tmp_path / "x.png", compress_level=0))


def test_a_colour_profile_is_ignored(page, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    assert_pixels_are_pythons(page, saved(SCENES[0], tmp_path / "x.jpg", icc_profile=swapped))


@pytest.mark.parametrize("search", [Search(1), Search(3), Search(4, 0.0), Search(20, 2.0, 4)])
def test_the_search_is_pythons(page, search):
    # The state counts the steps; the logits depend on it and on the last token.
    tables = np.random.default_rng(0).normal(size=(8, search.max_length, 9, 9)).astype(np.float32)
    script = """const [tables, search] = arguments;
        return import("/search.js").then(({ beamSearch }) => Promise.all(tables.map((table) =>
            beamSearch((time, token) => ({ logits: table[time][token], next_state: time + 1 }),
                0, search))))"""
    results = page.browser.execute_script(script, tables.tolist(), asdict(search))
    for table, found in zip(tables, results, strict=True):
        wanted = beam_search(lambda time, token, t=table: (t[time, token], time + 1), 0, search)
        assert tuple(found["tokens"]) == wanted.tokens
        assert found["logProb"] == pytest.approx(wanted.log_prob, abs=1e-4)


def test_a_bad_photo_gets_a_message_and_the_next_a_caption(page, model, tmp_path):
    good = saved(noise(200, 200), tmp_path / "good.jpg")
    huge = bytearray(saved(SCENES[0], tmp_path / "huge.png").read_bytes())
    huge[16:24] = struct.pack(">II", 15_000, 15_000)
    huge[29:33] = struct.pack(">I", zlib.crc32(huge[12:29]))
    for name, content, cause in [
        (f"<b>{'long' * 30}.jpg", b"some notes", "is not an image"),
        ("cut.jpg", good.read_bytes()[:9000], "is damaged"),
        ("huge.png", huge, f"has more than {MAX_PIXELS:,} pixels"),
    ]:
        (tmp_path / name).write_bytes(content)
        page.pick(tmp_path / name)
        state, text = page.settled("result")
        assert state == "error" and text.startswith(f"{name} {cause}")
        assert page.element("name").get_property("textContent") == name
        width = page.browser.execute_script("return document.documentElement.scrollWidth")
        assert width == SCREEN["width"]
    page.pick(good)
    assert_caption_is_pythons(page, model, good)


def test_a_bad_model_gets_a_message_and_a_chosen_one_takes_over(page, model, tmp_path):
    def altered(name, **changes):
        with zipfile.ZipFile(model) as archive:
            manifest, start = json.loads(archive.read(MANIFEST)), archive.filelist[0].header_offset
        (tmp_path / name).write_bytes(model.read_bytes()[:start])
        with zipfile.ZipFile(tmp_path / name, "a") as archive:
            archive.writestr(MANIFEST, json.dumps(manifest | changes))
        return tmp_path / name

    def assert_refused(cause):
        state, text = page.settled("status")
        assert state == "error" and cause in text

    page.open(model, {"/node_modules/@litertjs/core/dist/index.js": tmp_path / "absent"})
    assert_refused("npm install")
    page.open(tmp_path / "absent")
    assert_refused("There is no model.tflite")
    photo = saved(SCENES[0], tmp_path / "photo.png")
    page.pick(photo)
    assert page.settled("result")[0] == "waiting"

    (tmp_path / "cut.tflite").write_bytes(model.read_bytes()[:-100])
    (tmp_path / "blank.tflite").write_bytes(bytes(1000) + model.read_bytes()[1000:])
    for file, cause in [
        (tmp_path / "cut.tflite", "cut.tflite has no readable"),
        (tmp_path / "blank.tflite", "blank.tflite is damaged"),
        (altered("new.tflite", format_version=FORMAT_VERSION + 1), "newer kerascap"),
    ]:
        page.pick(file, "model")
        assert_refused(cause)

    pieces = [piece and f" <i>{piece.strip()}é" for piece in LiteCaptioner(model).manifest.pieces]
    chosen = altered("markup.tflite", pieces=pieces)
    page.pick(chosen, "model")
    assert "<i>" in assert_caption_is_pythons(page, chosen, photo)
