import json
import os
import re
import signal
import socket
import subprocess
import sys

import ollama
import pytest

from kerascap.data import load_data
from kerascap.inference import open_model
from kerascap.server.access import Access
from kerascap.server.answers import Answerer
from kerascap.server.question import Question, Schema
from kerascap.tags import Tagger
from tests.served import photo, send


def test_a_bad_address_is_refused_before_the_model_is_opened(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("serve", "--model", "absent", "--port", taken.getsockname()[1])
    assert busy.exit_code == 1 and "Change --port" in busy.stderr
    monkeypatch.delattr(Access, "listen")
    monkeypatch.setenv("KERASCAP_API_KEY", "")
    keyless = cli("serve", "--model", "absent", "--host", "0.0.0.0")
    assert keyless.exit_code == 2 and "--api-key" in keyless.stderr


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "[serve]" in cli("serve", "--model", "absent", "--port", 0).stderr


@pytest.mark.slow
def test_the_command_serves_a_runs_captions_until_ctrl_c(small_run, scenes):
    photos = [example.path for example in load_data(scenes).split("test")[:4]]
    flags = "--model", small_run.folder, "--port", "0"
    with subprocess.Popen(
        [sys.executable, "-m", "kerascap_cli", "serve", *flags],
        env=os.environ | {"KERASCAP_API_KEY": "s3cret"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Serving small at"))
            url = re.search(r"http://127\.0\.0\.1:\d+", ready)[0]
            client = ollama.Client(url, headers={"Authorization": "Bearer s3cret"})
            answers = [client.generate("any", images=[path]).response for path in photos]
            assert send(url, "/api/tags")[0] == 401
            assert send(url, "/api/generate", {}, Authorization="Bearer s3cret")[0] == 200
            with pytest.raises(ollama.ResponseError, match="follows no other prompt"):
                client.generate("any", "Is it day?", images=photos[:1])
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert answers == open_model(small_run.folder).caption(photos)


@pytest.mark.slow
def test_labels_are_the_photos_tags(small_nouns, model):
    question = Question(photo(side=32), "List 3 tags", "", Schema())
    labels = json.loads(Answerer(model, model.search).answer(question))["labels"]
    assert [label["name"] for label in labels] == Tagger(3).tags(question.image)
    assert labels[0]["confidence"] > labels[2]["confidence"]
