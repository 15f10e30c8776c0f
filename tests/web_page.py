"""examples/web in headless Chromium, on a phone's screen.

To compare the page's captions with Python's:

    python -m tests.web_page model.tflite PHOTO_OR_FOLDER... --screenshot page.png
"""

import time
from pathlib import Path

import click
from selenium.webdriver.support.wait import WebDriverWait

from kerascap._support.console import plain
from kerascap.data import find_images
from kerascap.formats.search import Caption
from kerascap.inference.lite import LiteCaptioner
from tests.browser import NO_BROWSER, Phone, phone

FOLDER = Path(__file__).parents[1] / "examples" / "web"


def what_is_missing():
    if not (FOLDER / "node_modules" / "@litertjs" / "core").is_dir():
        return "LiteRT.js is not installed: run `npm ci` in examples/web"
    return NO_BROWSER


class Page(Phone):
    def open(self, model, replaced=None):
        """Load the page with `model` as its model.tflite."""
        self.server.replaced = {"/model.tflite": model} | (replaced or {})
        self.visit()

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


@click.command()
@click.argument("model")
@click.argument("photos", nargs=-1, required=True)
@click.option("--screenshot", metavar="FILE", help="Save the page with the last photo: page.png.")
def compare(model, photos, screenshot):
    """Caption PHOTOS in the page and in Python. The exit status is 1 if any caption differs."""
    if missing := what_is_missing():
        raise click.ClickException(missing)
    python, files, same = LiteCaptioner(model), find_images(photos), 0
    with phone(FOLDER, Page, pixel_ratio=2) as page:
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
