"""Ollama's protocol: /api/generate, /api/chat, and the list of models."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
from starlette.responses import JSONResponse, Response

from kerascap._support.version import __version__
from kerascap.server.question import Question, Schema, Turn

_DETAILS = {"format": "kerascap", "family": "kerascap", "families": ["kerascap"]}


class _Message(msgspec.Struct):
    role: str
    content: str | None = None
    images: list[str] | None = None


class _Request(msgspec.Struct):
    format: Literal["", "json"] | Schema | None = None
    stream: bool | None = None  # unlike OpenAI, Ollama streams unless it is told not to

    def _question(self, turns: list[Turn]) -> Question | None:
        """None for an empty request, with which apps ask Ollama to load a model."""
        if not any(turn.text or turn.images for turn in turns):
            return None
        schema = Schema() if self.format == "json" else self.format or None
        return Question.of(turns, schema)

    def _response(self, model: str, text: str | None, fields: Callable[[str], Any]) -> Response:
        head = {"model": model, "created_at": _now()}
        end = {"done": True, "done_reason": "load" if text is None else "stop"}
        if self.stream is False or text is None:
            return JSONResponse(head | fields(text or "") | end)
        lines = head | fields(text) | {"done": False}, head | fields("") | end
        content = "".join(f"{json.dumps(line)}\n" for line in lines)
        return Response(content, media_type="application/x-ndjson")


class Generate(_Request):
    prompt: str | None = None
    system: str | None = None
    images: list[str] | None = None

    def question(self) -> Question | None:
        user = Turn("user", self.prompt or "", self.images or ())
        return self._question([Turn("system", self.system or ""), user])

    def response(self, model: str, text: str | None) -> Response:
        return self._response(model, text, lambda part: {"response": part})


class Chat(_Request):
    messages: list[_Message] | None = None

    def question(self) -> Question | None:
        messages = self.messages or []
        return self._question([Turn(m.role, m.content or "", m.images or ()) for m in messages])

    def response(self, model: str, text: str | None) -> Response:
        return self._response(
            model, text, lambda part: {"message": {"role": "assistant", "content": part}}
        )


REQUESTS = {"/api/generate": Generate, "/api/chat": Chat}


def pages(model: str) -> dict[str, Any]:
    """What each path answers that needs no work."""
    about = {"modified_at": _now(), "details": _DETAILS}
    models = {"models": [{"name": model, "model": model, "size": 0, "digest": ""} | about]}
    return {
        "/api/tags": models,
        "/api/ps": models,
        "/api/show": about | {"model_info": {}, "capabilities": ["completion", "vision"]},
        "/api/version": {"version": __version__},
    }


def error(status: int, message: str) -> dict[str, Any]:
    return {"error": message}


def _now() -> str:
    return datetime.now(UTC).isoformat()
