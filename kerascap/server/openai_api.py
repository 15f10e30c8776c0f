"""OpenAI's protocol: /v1/chat/completions, /v1/responses, and the list of models."""

import json
import time
import uuid
from typing import Any, Literal

import msgspec
from starlette.responses import JSONResponse, Response

from kerascap.errors import InputError
from kerascap.server.question import Question, Schema, Turn

_ERROR_CODES = {401: "invalid_api_key", 413: "request_too_large", 429: "rate_limit_exceeded"}


class _Url(msgspec.Struct):
    url: str


class _Part(msgspec.Struct):
    type: Literal["text", "input_text", "output_text", "refusal", "image_url", "input_image"]
    text: str | None = None
    image_url: _Url | str | None = None


class _Message(msgspec.Struct):
    role: str
    content: str | list[_Part] | None = None

    def turn(self) -> Turn:
        if not isinstance(self.content, list):
            return Turn(self.role, self.content or "")
        urls = [part.image_url for part in self.content if part.image_url]
        text = "\n".join(part.text for part in self.content if part.text)
        return Turn(self.role, text, [url if isinstance(url, str) else url.url for url in urls])


class _Format(msgspec.Struct):
    """Chat has the schema one level deeper than Responses has."""

    type: Literal["text", "json_object", "json_schema"] = "text"
    schema: Schema | None = None
    json_schema: "_Format | None" = None

    def wanted(self) -> Schema | None:
        return None if self.type == "text" else (self.json_schema or self).schema or Schema()


class _Text(msgspec.Struct):
    format: _Format | None = None


class ChatCompletions(msgspec.Struct):
    messages: list[_Message]
    response_format: _Format | None = None
    stream: bool | None = None
    n: int | None = None

    def question(self) -> Question:
        if self.n not in (None, 1):
            raise InputError("kerascap gives one answer a request. Leave `n` out.")
        turns = [message.turn() for message in self.messages]
        return Question.of(turns, (self.response_format or _Format()).wanted())

    def response(self, model: str, text: str) -> Response:
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        message = {"role": "assistant", "content": text}

        def body(kind: str, finish: str | None, **choice: Any) -> dict[str, Any]:
            choice |= {"index": 0, "logprobs": None, "finish_reason": finish}
            return head | {"object": kind, "choices": [choice]}

        if not self.stream:
            return JSONResponse(body("chat.completion", "stop", message=message))
        kind = "chat.completion.chunk"
        chunks = body(kind, None, delta=message), body(kind, "stop", delta={})
        return _events([*(f"data: {json.dumps(chunk)}" for chunk in chunks), "data: [DONE]"])


class Responses(msgspec.Struct):
    """What PhotoPrism's `openai` engine calls."""

    input: str | list[_Message]
    instructions: str | None = None
    text: _Text | None = None
    stream: bool | None = None

    def question(self) -> Question:
        messages = [_Message("user", self.input)] if isinstance(self.input, str) else self.input
        turns = [Turn("system", self.instructions or ""), *(m.turn() for m in messages)]
        return Question.of(turns, ((self.text or _Text()).format or _Format()).wanted())

    def response(self, model: str, text: str) -> Response:
        key, done = uuid.uuid4().hex, {"status": "completed"}
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"id": f"msg_{key}", "type": "message", "role": "assistant", "content": [part]}
        whole = {"id": f"resp_{key}", "object": "response", "created_at": int(time.time())}
        whole |= {"model": model, "output": [item | done], "error": None} | done
        whole |= {"tools": [], "tool_choice": "none", "parallel_tool_calls": False}
        if not self.stream:
            return JSONResponse(whole)
        begun = {"status": "in_progress"}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        steps: dict[str, dict[str, Any]] = {
            "created": {"response": whole | begun | {"output": []}},
            "output_item.added": {"output_index": 0, "item": item | begun | {"content": []}},
            "content_part.added": place | {"part": part | {"text": ""}},
            "output_text.delta": place | {"delta": text, "logprobs": []},
            "output_text.done": place | {"text": text, "logprobs": []},
            "content_part.done": place | {"part": part},
            "output_item.done": {"output_index": 0, "item": item | done},
            "completed": {"response": whole},
        }
        events = (
            {"type": f"response.{name}", "sequence_number": number} | fields
            for number, (name, fields) in enumerate(steps.items())
        )
        return _events([f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events])


REQUESTS = {"/v1/chat/completions": ChatCompletions, "/v1/responses": Responses}


def pages(model: str) -> dict[str, Any]:
    """What each path answers that needs no work."""
    about = {"id": model, "object": "model", "created": int(time.time()), "owned_by": "kerascap"}
    return {"/v1/models": {"object": "list", "data": [about]}, "/v1/models/{any:path}": about}


def error(status: int, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = _ERROR_CODES.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _events(events: list[str]) -> Response:
    return Response("".join(f"{event}\n\n" for event in events), media_type="text/event-stream")
