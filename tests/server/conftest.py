"""A real server on loopback, around a model that reads a photo's colour."""

import threading
from contextlib import ExitStack

import ollama
import openai
import pytest

from kerascap.server import answers
from kerascap.server.access import Access
from kerascap.server.app import make_server
from tests.served import ColourModel, ColourTagger


@pytest.fixture
def model():
    return ColourModel()


@pytest.fixture
def start(model, monkeypatch):
    """Starts a server and gives its URL. Whatever `access` says, it listens on loopback."""
    monkeypatch.setattr(answers, "Tagger", ColourTagger)
    with ExitStack() as stack:

        def start(access=None):
            local = Access("127.0.0.1")
            listener = stack.enter_context(local.listen(0))
            server = make_server(answers.Answerer(model, model.search), "colours", access or local)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            stack.callback(model.may_finish.set)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield start


@pytest.fixture
def url(start):
    return start()


@pytest.fixture
def gpt(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def llama(url):
    with ollama.Client(url) as client:
        yield client
