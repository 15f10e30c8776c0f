"""A fake model whose right answer is obvious, and requests to a server."""

import base64
import http.client
import io
import json
import threading
from contextlib import closing
from urllib.parse import urlsplit

from PIL import Image

from kerascap.data import load_image
from kerascap.formats.search import Caption, Search
from kerascap.inference.asking import Request
from kerascap.inference.base import BaseCaptioner


class ColourModel(BaseCaptioner):
    image_size, search, follows_prompts = 8, Search(), True

    def __init__(self):
        self.seen, self.started, self.may_finish = [], threading.Event(), threading.Event()
        self.may_finish.set()

    def choose_search(self, beam=None, lookahead=None):
        return self.search

    def describe_images(self, images, search):
        self.seen += (reds := [int(load_image(image)[0, 0, 0]) for image in images])
        self.started.set()
        self.may_finish.wait()
        return [Caption(f"red {red}", -1.0) for red in reds]

    def describe(self, images, search=None, style="short", prompt=None):
        asked = self.checked(Request(style, prompt)).changes.values()
        found = super().describe(images, search)
        return found._replace(text=" / ".join([found.text, *asked]))


class ColourTagger:
    def __init__(self, count):
        self.count = count

    def scores(self, photo):
        red = load_image(photo)[0, 0, 0]
        return {f"tag {red}.{rank}": 0.3 - rank / 20 for rank in range(self.count)}


def photo(red=7, side=8, kind="PNG"):
    Image.new("RGB", (side, side), (red, 0, 0)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def encoded(content):
    return base64.b64encode(content).decode()


def data_url(content):
    return f"data:image/png;base64,{encoded(content)}"


def user(image, text=None):
    """OpenAI's chat messages, for the bytes of a photo or for a URL."""
    address = image if isinstance(image, str) else data_url(image)
    parts = [{"type": "text", "text": text}] if text else []
    parts.append({"type": "image_url", "image_url": {"url": address}})
    return [{"role": "user", "content": parts}]


def generate(red=7, **fields):
    return {"model": "any", "images": [encoded(photo(red))], "stream": False} | fields


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)


def send(url, path, body=None, **headers):
    """The status and the JSON of the answer."""
    content = json.dumps(body) if isinstance(body, dict) else body
    with closing(connect(url)) as connection:
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        return response.status, json.load(response)
