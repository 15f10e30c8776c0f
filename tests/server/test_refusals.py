"""Whatever it refuses, it says why in the protocol's form, and goes on serving."""

import json
import socket
from contextlib import closing

import ollama
import openai
import pytest

from kerascap.errors import InputError
from kerascap.server import app
from kerascap.server.access import Access
from tests.served import connect, encoded, generate, photo, send, user


def is_serving(url):
    return send(url, "/api/generate", generate(42))[1].get("response") == "red 42"


def begin(url, body, missing=0):
    """A connection that has sent a request, but for its last `missing` bytes."""
    content, connection = json.dumps(body).encode(), connect(url)
    length = {"Content-Length": len(content)}
    connection.request("POST", "/api/generate", content[: len(content) - missing], length)
    return closing(connection)


def until(condition):
    assert any(condition() for _ in range(2000))


@pytest.mark.parametrize("content", [b"plain text", photo(side=200)[:-200]], ids=["text", "cut"])
def test_a_broken_image(url, gpt, llama, content):
    with pytest.raises(openai.BadRequestError) as refused:
        gpt.chat.completions.create(model="any", messages=user(content), stream=True)
    assert refused.value.type == "invalid_request_error"
    with pytest.raises(ollama.ResponseError) as also:
        list(llama.generate("any", images=[content], stream=True))
    assert also.value.error == refused.value.body["message"]
    assert also.value.error.startswith(("The image: not an image", "The image: damaged"))
    assert is_serving(url)


def test_no_url_is_fetched_and_no_path_is_opened(url, model, tmp_path):
    (file := tmp_path / "a.png").write_bytes(photo())
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for image in f"http://127.0.0.1:{bait.getsockname()[1]}/a.png", file.as_uri(), str(file):
            status, answer = send(url, "/v1/chat/completions", {"messages": user(image)})
            assert status == 400 and "never fetches" in answer["error"]["message"]
            assert send(url, "/api/generate", generate(images=[image]))[0] == 400
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    assert model.seen == []


def test_bad_requests(url):
    two, deep = [encoded(photo())] * 2, b'{"format":' + b'{"items":' * 9999
    for path, body, status, words in [
        ("/api/generate", b"", 400, "not the JSON"),
        ("/api/generate", b'{"prompt": "\xff"}', 400, "not the JSON"),
        ("/api/generate", b'{"prompt": "\\ud800"}', 400, "not the JSON"),
        ("/api/generate", deep, 400, "not the JSON"),
        ("/api/generate", {"images": "abc"}, 400, "$.images"),
        ("/api/generate", {"prompt": "Hello"}, 400, "this has 0"),
        ("/api/generate", generate(images=two), 400, "this has 2"),
        ("/api/generate", generate(images=["é"]), 400, "not base64"),
        ("/api/generate", generate(prompt="a" * 8001), 400, "8,000 characters"),
        ("/api/generate", generate(prompt="a" * 2001), 400, "a text of at most 2,000"),
        ("/api/generate", None, 405, "Not Allowed"),
        ("/api/pull", {}, 404, "No such path"),
        ("/v1/embeddings", {}, 404, "No such path"),
        ("/v1/chat/completions", {}, 400, "`messages`"),
        ("/v1/chat/completions", {"messages": user(photo()), "n": 2}, 400, "`n`"),
        ("/v1/responses", {"input": "Hello"}, 400, "this has 0"),
    ]:
        found, answer = send(url, path, body)
        message = answer["error"]["message"] if path.startswith("/v1") else answer["error"]
        assert found == status and words in message, (path, message)
    assert is_serving(url)


def test_a_huge_body(url):
    huge, chunks = bytes(app.MAX_BODY + 1), iter([bytes(2**20)] * 40)
    refusal = 413, {"error": "A request has at most 32 MB. Scale the photo down."}
    assert send(url, "/api/generate", huge, Connection="close") == refusal
    assert send(url, "/api/generate", chunks) == refusal
    assert send(url, "/api/generate", b"", **{"Content-Length": 10**12}) == refusal
    assert is_serving(url)


def test_a_failure_of_the_model_is_a_500_that_tells_nothing(url, gpt, model):
    model.describe_images = lambda images, search: {}["secret"]
    with pytest.raises(openai.InternalServerError) as failed:
        gpt.chat.completions.create(model="any", messages=user(photo()))
    assert failed.value.type == "server_error" and "secret" not in failed.value.message
    del model.describe_images
    assert gpt.chat.completions.create(model="any", messages=user(photo())).choices


def test_a_dropped_or_stalled_upload_gives_up_its_place(url, monkeypatch):
    monkeypatch.setattr(app, "MAX_QUEUE", 1)
    with begin(url, generate(), missing=9):
        until(lambda: not is_serving(url))
    until(lambda: is_serving(url))
    with monkeypatch.context() as patch:
        patch.setattr(app, "UPLOAD_SECONDS", 0)
        with begin(url, generate(), missing=9) as stalled:
            assert stalled.getresponse().status == 408
    assert is_serving(url)


def test_a_full_queue_refuses_and_a_dropped_request_is_not_captioned(url, gpt, model, monkeypatch):
    monkeypatch.setattr(app, "MAX_QUEUE", 3)
    model.may_finish.clear()
    large = generate(images=[encoded(photo(2, 200, "BMP"))])  # uvicorn pauses its reading for this
    with begin(url, generate(1)):
        model.started.wait()
    with begin(url, large) as dropped, begin(url, generate(3)) as kept:
        until(lambda: send(url, "/api/generate", {})[0] == 429)
        with pytest.raises(openai.RateLimitError) as full:
            gpt.chat.completions.create(model="any", messages=user(photo()))
        assert full.value.response.headers["retry-after"]
        dropped.sock.shutdown(socket.SHUT_WR)
        assert dropped.sock.recv(1) == b""  # the server has closed its end
        assert send(url, "/health") == (200, {"status": "ok"})
        model.may_finish.set()
        assert json.load(kept.getresponse())["response"] == "red 3"
    assert model.seen == [1, 3]


def test_another_sites_page_is_refused(url, model):
    for host in "site.example", "localhost.site.example", "127.0.0.1.site.example:80", "":
        assert send(url, "/api/generate", generate(), Host=host)[0] == 403
        assert send(url, "/v1/models", Host=host, Origin=f"http://{host}")[0] == 403
    for origin in "https://site.example", "null", "http://127.0.0.1:1":
        assert send(url, "/api/generate", generate(), Origin=origin)[0] == 403
    assert model.seen == []
    for host in "localhost", "LOCALHOST:80", "[::1]:80", "host.docker.internal:11435":
        assert send(url, "/api/tags", Host=host)[0] == 200
    assert send(url, "/api/tags", Origin=url)[0] == 200


def test_with_a_key_only_the_health_check_is_open(start):
    url = start(Access("0.0.0.0", "s3cret"))
    for header in "", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer é":
        assert send(url, "/api/generate", generate(), Authorization=header)[0] == 401
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=f"{url}/v1", api_key="wrong").models.list()
    assert openai.OpenAI(base_url=f"{url}/v1", api_key="s3cret").models.list().data
    right = {"Authorization": "Bearer s3cret", "Host": "captioner:11435"}
    assert ollama.Client(url, headers=right).generate("any", images=[photo()]).response == "red 7"
    assert send(url, "/api/tags", **right, Origin="https://site.example")[0] == 403
    assert send(url, "/health")[0] == 200


@pytest.mark.parametrize(
    ("host", "key"), [("0.0.0.0", None), ("::", None), ("0.0.0.0", ""), ("127.0.0.1", "a b")]
)
def test_beyond_loopback_needs_a_usable_key(host, key):
    with pytest.raises(InputError, match="key"):
        Access.of(host, key)
