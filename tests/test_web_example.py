import io
import itertools
import json
import struct
import threading
import zipfile
import zlib
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from selenium.webdriver.support.wait import WebDriverWait

from kerascap import Captioner
from kerascap.data import load_image, sample_scenes
from kerascap.data.featureless import is_featureless
from kerascap.data.images import MAX_PIXELS
from kerascap.export import export_tflite
from kerascap.formats.calibration import Calibration
from kerascap.formats.manifest import MANIFEST
from kerascap.formats.search import Search
from kerascap.formats.versions import FORMAT_VERSION
from kerascap.inference.lite import LiteCaptioner
from kerascap.inference.lite_search import beam_search
from tests.browser import LANDSCAPE, SCREENS, THEMES, phone
from tests.sheets import blank_sheet, marked_sheet
from tests.tagged import tagged_model
from tests.web_page import FOLDER, Page, what_is_missing

pytestmark = pytest.mark.skipif(bool(what_is_missing()), reason=str(what_is_missing()))

SCENES = [Image.fromarray(scene) for scene in sample_scenes(2)]
READY = ("ready", "model.tflite: pixels, float32, beam 3")
LITERT = "/node_modules/@litertjs/core"
WASM = f"{LITERT}/wasm/litert_wasm_internal.wasm"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    policy = Captioner.load(Path(__file__).parent / "fixtures" / "format-1" / "policy")
    return export_tflite(policy, tmp_path_factory.mktemp("web") / "model.tflite")


@pytest.fixture(scope="module")
def browser():
    with phone(FOLDER, Page) as page:
        yield page


@pytest.fixture
def page(browser, model):
    """The page with its model ready. Loading is slow, so tests share it while it stays so."""
    browser.emulate()
    if browser.server.replaced.get("/model.tflite") != model or browser.settled("status") != READY:
        browser.open(model)
        assert browser.settled("status") == READY
    return browser


def saved(image, path, orientation=1, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path, exif=exif, **options)
    return path


def noise(width, height, channels=3):
    rng = np.random.default_rng(0)
    return Image.fromarray(rng.integers(0, 256, (height, width, channels), np.uint8))


def altered(model, path, network=bytes, **changes):
    """A whole file, its checksums right, with a changed network or manifest."""
    with zipfile.ZipFile(model) as archive:
        manifest, start = json.loads(archive.read(MANIFEST)), archive.filelist[0].header_offset
    path.write_bytes(content := network(model.read_bytes()[:start]))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest | changes | {"crc32": zlib.crc32(content)}))
    return path


def answer(status=200, body=b"", kind="application/octet-stream", length=None):
    def send(handler):
        handler.send_response(status)
        handler.send_header("Content-Type", kind)
        handler.send_header("Content-Length", length or len(body))
        handler.end_headers()
        handler.wfile.write(body)

    return send


def assert_refused(page, cause):
    state, text = page.settled("status")
    assert state == "error" and cause in text
    return text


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


@pytest.mark.slow
def test_captions_are_pythons_from_either_button(page, model, tmp_path):
    captions = set()
    for n, scene in enumerate(SCENES):
        photo = saved(scene.rotate(90), tmp_path / f"{n}.jpg", orientation=6)
        page.pick(photo, ["camera", "gallery"][n % 2])
        captions.add(assert_caption_is_pythons(page, model, photo))
    assert len(captions) > 1


@pytest.mark.slow
@pytest.mark.parametrize("bias", [-0.5, 30])
def test_the_page_says_when_the_model_is_unsure(browser, model, tmp_path, bias):
    pictures = [SCENES[0], noise(99, 99), Image.new("RGB", (50, 50), "ivory")]
    pictures.append(Image.open(io.BytesIO(blank_sheet(0))))
    calibrated = altered(model, tmp_path / "m.tflite", calibration={"bias": bias, "slope": 0.5})
    browser.open(calibrated)
    for n, picture in enumerate(pictures):
        browser.pick(saved(picture, tmp_path / f"{n}.png"))
        percent = int(100 * LiteCaptioner(calibrated).confidence(browser.caption(), picture))
        said = browser.element("doubt").text
        assert f"unsure of this caption ({percent}%" in said if bias < 0 or n else said == ""


@pytest.mark.slow
def test_the_page_reads_the_tags_and_the_domain_for_its_confidence(browser, tmp_path):
    tagged = tagged_model()
    tagged.calibration = Calibration(-2.5, 0.3, 2.0, 1.0)
    browser.open(file := export_tflite(tagged, tmp_path / "m.tflite"))
    for n, picture in enumerate(SCENES):
        browser.pick(saved(picture, tmp_path / f"{n}.png"))
        percent = int(100 * LiteCaptioner(file).confidence(browser.caption(), picture))
        assert f"unsure of this caption ({percent}%" in browser.element("doubt").text


@pytest.mark.slow
@pytest.mark.parametrize(("size", "sheets"), [(224, 20), (65, 10), (512, 2), (8, 1)])
def test_the_page_and_python_find_the_same_pictures_featureless(page, size, sheets):
    pictures = [kind(n) for kind in (blank_sheet, marked_sheet) for n in range(sheets)]
    pictures += [*SCENES, noise(300, 300), Image.new("RGB", (9, 9), "teal")]
    # Fading takes each picture across the rule's thresholds.
    pixels = [load_image(picture, size) for picture in pictures]
    pixels += [image // (2 + n % 7) + 100 for n, image in enumerate(pixels)]
    page.server.replaced["/pixels"] = answer(body=np.stack(pixels).tobytes())
    script = """const [size, count] = arguments, length = 3 * size * size;
        return import("/featureless.js").then(async ({ isFeatureless }) => {
            const all = new Uint8Array(await (await fetch("/pixels")).arrayBuffer());
            return Array.from({ length: count }, (_, n) =>
                isFeatureless(all.subarray(n * length, (n + 1) * length), size));
        })"""
    page.browser.set_script_timeout(300)
    found = page.browser.execute_script(script, size, len(pixels))
    assert found == [is_featureless(image) for image in pixels]


@pytest.mark.slow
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
        steps = partial(map, lambda time, token, t=table: (t[time, token], time + 1))
        wanted = beam_search(steps, 0, search)
        assert tuple(found["tokens"]) == wanted.tokens
        assert found["logProb"] == pytest.approx(wanted.log_prob, abs=1e-4)


@pytest.mark.parametrize(
    ("special", "ranking", "tokens"),
    [
        (None, [3, 0, 1, 2, 5], [5, 2]),
        ({"pad": 5, "start": 4, "end": 0, "unknown": 2}, [5, 4, 2, 0, 1], [1, 0]),
        ({"pad": 3, "start": 4, "end": 3, "unknown": None}, [4, 3, 0], [0, 3]),
    ],
)
def test_the_search_takes_its_special_tokens_from_the_manifest(page, special, ranking, tokens):
    logits = np.zeros(6)
    logits[ranking] = np.arange(len(ranking), 0, -1)
    script = """const [logits, search, special] = arguments, fed = [];
        const step = (_, token) => (fed.push(token), { logits });
        return import("/search.js").then(({ beamSearch }) => beamSearch(step, 0, search, special))
            .then(({ tokens }) => [fed, tokens])"""
    found = page.browser.execute_script(script, logits.tolist(), asdict(Search(1)), special)
    assert found == [[special["start"] if special else 1, tokens[0]], tokens]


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
        assert not page.scrolls_sideways()
    page.pick(good)
    assert_caption_is_pythons(page, model, good)


@pytest.mark.parametrize("theme", THEMES)
def test_a_transparent_photo_is_shown_over_white(page, tmp_path, theme):
    drawing = Image.new("RGBA", (30, 90))
    drawing.paste("black", (0, 40, 30, 50))
    page.emulate(theme=theme)
    page.pick(saved(drawing, tmp_path / "drawing.png"))
    page.caption()
    frame = page.browser.find_element("class name", "frame").screenshot_as_png
    seen = np.asarray(Image.open(io.BytesIO(frame)).convert("L"))
    height, width = seen.shape
    assert seen[10, width // 2] == seen[-10, width // 2] == 255 > seen[height // 2, 10]
    assert seen[height // 2, width // 2] == 0 and not page.low_contrast_texts()


@pytest.mark.slow
def test_a_bad_file_is_refused_and_the_model_in_use_stays(page, model, tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    whole, photo = model.read_bytes(), saved(SCENES[0], tmp_path / "photo.png")
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    page.pick(photo)
    caption = page.caption()
    for file, cause in [
        (photo, "photo.png is not a .tflite model"),
        (written("empty", b""), "empty is not a .tflite model"),
        (written("cut", whole[:-100]), "cut has no readable"),
        (written("weight", flipped), "weight is damaged"),
        (written("word", whole.replace(b'"pieces": [""', b'"pieces":["?"')), "word is damaged"),
        (altered(model, tmp_path / "new", format_version=FORMAT_VERSION + 1), "newer kerascap"),
        (altered(model, tmp_path / "hollow", lambda b: b[:8] + bytes(99)), "cannot load hollow"),
        (altered(model, tmp_path / "fails", special={"start": 999}), "fails failed to run"),
    ]:
        page.pick(file, "model")
        assert assert_refused(page, cause).endswith("Still using model.tflite.")
        assert page.caption() == caption and not page.element("retry").is_displayed()
    page.pick(other := saved(SCENES[1], tmp_path / "other.png"))
    assert assert_caption_is_pythons(page, model, other) != caption.text

    pieces = [piece and f" <i>{piece.strip()}é" for piece in LiteCaptioner(model).manifest.pieces]
    page.pick(chosen := altered(model, tmp_path / "markup.tflite", pieces=pieces), "model")
    assert page.settled("status")[0] == "ready"
    assert "<i>" in assert_caption_is_pythons(page, chosen, other)


def test_a_failed_invoke_gives_its_reason_and_no_caption(browser, model, tmp_path):
    browser.open(altered(model, tmp_path / "fails.tflite", special={"start": 999}))
    browser.pick(saved(SCENES[0], tmp_path / "photo.png"))
    state, text = browser.settled("result")
    assert state == "error" and "model.tflite failed to run (gather index out of bounds)" in text


@pytest.mark.slow
def test_each_failed_download_is_explained_and_can_be_retried(browser, model, tmp_path):
    whole, index = model.read_bytes(), (FOLDER / "index.html").read_bytes()
    busy, web_page = answer(503), answer(body=index, kind="text/html; charset=utf-8")
    browser.open(tmp_path / "absent")
    assert_refused(browser, "There is no model.tflite")
    browser.pick(photo := saved(SCENES[0], tmp_path / "photo.png"))
    for path, fault, cause in [
        ("/model.tflite", busy, "busy or down (HTTP 503), so model.tflite did not load"),
        ("/model.tflite", answer(403), "refused to send model.tflite (HTTP 403)"),
        ("/model.tflite", lambda _: None, "did not answer for model.tflite"),
        ("/model.tflite", answer(body=whole[:999], length=len(whole)), "model.tflite broke off"),
        ("/model.tflite", answer(body=whole[:999]), "it was cut short"),
        ("/model.tflite", web_page, "a web page in place of model.tflite"),
        ("/model.tflite", answer(body=index), "model.tflite is not a .tflite model"),
        ("/worker.js", busy, "scripts did not load in full"),
        ("/search.js", web_page, "scripts did not load in full"),
        (f"{LITERT}/dist/index.js", tmp_path / "absent", "npm install"),
        (f"{LITERT}/dist/index.js", web_page, "a web page in place of LiteRT.js"),
        (WASM, busy, "busy or down (HTTP 503), so LiteRT.js did not load"),
        (WASM, answer(body=index), "LiteRT.js did not start: its files"),
    ]:
        browser.server.replaced = {"/model.tflite": model, path: fault}
        assert browser.element("retry").text == "Try again"
        browser.element("retry").click()
        assert_refused(browser, cause)
        assert browser.settled("result")[0] == "waiting"
    browser.pick(photo, "model")
    assert_refused(browser, "is not a .tflite model")
    assert browser.element("retry").text == "Load model.tflite"
    browser.server.replaced = {"/model.tflite": model}
    browser.element("retry").click()
    assert_caption_is_pythons(browser, model, photo)
    assert browser.settled("status") == READY and not browser.element("retry").is_displayed()


@pytest.mark.slow
def test_a_download_is_announced_once_however_many_parts_it_has(browser, model, tmp_path):
    parts, shown = 30, threading.Semaphore(0)

    def trickle(handler):
        answer(length=parts * 100_000)(handler)
        for _ in range(parts):
            shown.acquire(timeout=60)
            handler.wfile.write(bytes(100_000))

    browser.open(trickle)
    browser.pick(saved(SCENES[0], tmp_path / "photo.png"))
    wait = WebDriverWait(browser.browser, 60, poll_frequency=0.02)
    wait.until(lambda _: browser.element("result").text == "Waiting for the model…")
    browser.browser.execute_script("""window.changed = [];
        const watch = new MutationObserver((all) => all.forEach((m) => changed.push(m.target.id)));
        for (const region of document.querySelectorAll("[role=status]")) {
            watch.observe(region, { childList: true, characterData: true, subtree: true });
        }
        watch.observe(document.getElementById("progress"), { attributes: true });""")
    for part in range(1, parts):
        shown.release()
        wait.until(lambda _, n=part: browser.element("size").text == f"{n / 10} of 3.0 MB")
    changed = browser.browser.execute_script("return changed")
    shown.release()
    assert changed == ["progress"] * 10


@pytest.fixture
def wait_seconds(browser):
    """Stops the clock of the pages that are opened next, and moves it on when called."""
    source = """let tick;
        window.setInterval = (callback) => (tick = callback);
        window.clearInterval = () => (tick = undefined);
        window.waitSeconds = (seconds) => Array.from({ length: seconds }, () => tick?.());"""
    command = browser.browser.execute_cdp_cmd
    script = command("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    yield lambda seconds: browser.browser.execute_script(f"waitSeconds({seconds})")
    command("Page.removeScriptToEvaluateOnNewDocument", script)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "parts"), [("/model.tflite", 0), ("/model.tflite", 3), (WASM, 3), ("/search.js", 0)]
)
def test_a_stalled_download_is_given_up_and_a_slow_one_is_not(
    browser, model, wait_seconds, path, parts
):
    asked, go_on = threading.Event(), threading.Semaphore(0)

    def stall(handler):
        asked.set()
        if parts:
            answer(length=1_000_000)(handler)
        for _ in range(parts):
            go_on.acquire(timeout=60)
            handler.wfile.write(bytes(100_000))
        go_on.acquire(timeout=60)

    browser.open(model, {path: stall})
    assert asked.wait(60)
    wait = WebDriverWait(browser.browser, 60, poll_frequency=0.02)
    for part in range(1, parts + 1):
        go_on.release()
        wait.until(lambda _, n=part: browser.element("size").text == f"{n / 10} of 1.0 MB")
        wait_seconds(15)
    assert not browser.element("retry").is_displayed()
    wait_seconds(20)
    assert_refused(browser, "The download stalled")
    browser.server.replaced = {"/model.tflite": model}
    browser.element("retry").click()
    assert browser.settled("status") == READY
    go_on.release()
    wait_seconds(99)
    assert browser.settled("status") == READY


def out_of_reach(page, selector):
    """The texts of the elements that are covered, or off the screen."""
    script = """return [...document.querySelectorAll(arguments[0])].filter((e) => {
        const { x, top, bottom, width } = e.getBoundingClientRect();
        return [top + 1, bottom - 1].some((y) => document.elementFromPoint(x + width / 2, y) !== e);
    }).map((e) => e.textContent)"""
    return page.browser.execute_script(script, selector)


def test_with_no_model_the_error_and_every_button_are_on_the_first_screen(browser, tmp_path):
    browser.emulate()
    browser.open(answer(body=b"<html>", kind="text/html"))  # the longest message
    assert_refused(browser, "a web page")
    browser.pick(saved(SCENES[0], tmp_path / "photo.png"))
    browser.settled("result")
    for screen, theme in itertools.product(SCREENS + LANDSCAPE, THEMES):
        browser.emulate(screen, theme)
        assert not out_of_reach(browser, "#status, #retry, label"), screen
        assert not browser.scrolls_sideways() and not browser.low_contrast_texts()

    browser.emulate(min(SCREENS))
    browser.browser.execute_script("document.documentElement.style.fontSize = '130%'")
    browser.browser.execute_script("document.getElementById('retry').click()")
    assert_refused(browser, "a web page")
    assert not out_of_reach(browser, "#status, #retry, label")


@pytest.mark.parametrize("screen", LANDSCAPE)
def test_in_landscape_the_photo_stands_beside_its_caption(page, tmp_path, screen):
    page.emulate(screen)
    page.pick(saved(SCENES[0], tmp_path / "photo.png"))
    page.caption()
    assert page.element("preview").size["height"] > 0.8 * screen[1]
    assert not out_of_reach(page, "#preview, #result, label") and not page.scrolls_sideways()
