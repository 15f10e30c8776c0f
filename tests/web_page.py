"""examples/web in headless Chromium, on a phone's screen.

To compare the page's captions with Python's:

    python -m tests.web_page model.tflite PHOTO_OR_FOLDER... --screenshot page.png
"""

import os
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from kerascap._support.console import plain
from kerascap.data import find_images
from kerascap.formats.search import Caption
from kerascap.inference.lite import LiteCaptioner

FOLDER = Path(__file__).parents[1] / "examples" / "web"
SCREEN = {"width": 390, "height": 664}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    # Chromium's own toolbar pages cost as much time as ours.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # the page needs no other host
]


def what_is_missing():
    if not (CHROMIUM and DRIVER):
        return "chromium and chromedriver are not both on PATH"
    if not (FOLDER / "node_modules" / "@litertjs" / "core").is_dir():
        return "LiteRT.js is not installed: run `npm ci` in examples/web"
    return None


class Files(SimpleHTTPRequestHandler):
    """The example's folder, but for the paths that the server's `replaced` leads elsewhere."""

    def translate_path(self, path):
        return str(self.server.replaced.get(path) or super().translate_path(path))

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


class Page:
    def __init__(self, browser, server):
        self.browser, self.server = browser, server
        server.replaced = {}

    def open(self, model, replaced=None):
        """Load the page with `model` as its model.tflite."""
        self.server.replaced = {"/model.tflite": model} | (replaced or {})
        self.browser.get(f"http://127.0.0.1:{self.server.server_port}/")

    def element(self, name):
        return self.browser.find_element("id", name)

    def pick(self, file, button="gallery"):
        self.element(button).send_keys(str(Path(file).resolve()))

    def settled(self, name):
        """The state and the text of `status` or `result`, once it has stopped working."""
        element = self.element(name)
        WebDriverWait(self.browser, 180, poll_frequency=0.1).until(
            lambda _: element.get_dom_attribute("data-state") not in (None, "loading", "busy")
        )
        return element.get_dom_attribute("data-state"), element.get_property("textContent")

    def caption(self):
        state, text = self.settled("result")
        assert state == "done", (text, self.element("status").text)
        return Caption(text, float(self.element("result").get_dom_attribute("data-score")))


@contextmanager
def phone(pixel_ratio=1):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox will not start
    for flag in FLAGS + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    screen = SCREEN | {"pixelRatio": pixel_ratio}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": screen})
    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *a: Files(*a, directory=FOLDER)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            # Given a driver's path, Selenium downloads nothing.
            with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
                yield Page(browser, server)
        finally:
            server.shutdown()


@click.command()
@click.argument("model")
@click.argument("photos", nargs=-1, required=True)
@click.option("--screenshot", metavar="FILE", help="Save the page with the last photo: page.png.")
def compare(model, photos, screenshot):
    """Caption PHOTOS in the page and in Python. The exit status is 1 if any caption differs."""
    if missing := what_is_missing():
        raise click.ClickException(missing)
    python, files, same = LiteCaptioner(model), find_images(photos), 0
    with phone(pixel_ratio=2) as page:
        start = time.perf_counter()
        page.open(model)
        click.echo(plain(f"{page.settled('status')[1]} ({time.perf_counter() - start:.1f} s)"))
        for file in files:
            start = time.perf_counter()
            page.pick(file)
            found, seconds = page.caption(), time.perf_counter() - start
            [wanted] = python.describe([file])
            same += found.text == wanted.text
            click.echo(plain(f"{file} ({seconds:.1f} s)"))
            for where, (text, score) in {"page": found, "Python": wanted}.items():
                click.echo(plain(f"  {where:6} {score:9.4f}  {text}"))
        if screenshot:
            page.browser.save_screenshot(screenshot)
    click.echo(f"{same} of {len(files)} captions are the same.")
    raise SystemExit(same < len(files))


if __name__ == "__main__":
    compare()
