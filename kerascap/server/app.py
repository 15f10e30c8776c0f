"""The HTTP application: its routes, its limits, and the queue before the model."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from kerascap._support.console import warn
from kerascap.errors import InputError, first_line
from kerascap.server import ollama_api, openai_api
from kerascap.server.access import Access
from kerascap.server.answers import Answerer, Unavailable
from kerascap.server.question import Question

MAX_BODY = 32 * 2**20  # bytes
MAX_QUEUE = 32  # requests, from their first byte to their answer
UPLOAD_SECONDS = 60
_LINGER_SECONDS = 5


def make_server(answerer: Answerer, name: str, access: Access) -> uvicorn.Server:
    """`name` is the model's, in answers. A request may call it anything."""
    queue = _Queue(answerer, name)

    def route(path: str, respond: Callable[[Request], Awaitable[Response]], *methods: str) -> Route:
        async def endpoint(request: Request) -> Response:
            access.check_site(request.headers)
            if path not in ("/", "/health"):
                access.check_key(request.headers)
            return await respond(request)

        return Route(path, endpoint, methods=methods)

    async def show(page: Any, request: Request) -> Response:
        return JSONResponse(page)

    pages = dict.fromkeys(("/", "/health"), {"status": "ok"})
    pages |= openai_api.pages(name) | ollama_api.pages(name)
    kinds = {**openai_api.REQUESTS, **ollama_api.REQUESTS}
    routes = [route(path, partial(show, page), "GET", "POST") for path, page in pages.items()]
    routes += [route(path, partial(queue.respond, kind), "POST") for path, kind in kinds.items()]
    errors = HTTPException, InputError, Unavailable, ClientDisconnect, Exception
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _refuse))
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))


class _Queue:
    """Requests take turns, on one thread: the model uses all cores for each."""

    def __init__(self, answerer: Answerer, name: str) -> None:
        self._answerer, self._name, self._length = answerer, name, 0
        self._turn, self._thread = asyncio.Lock(), ThreadPoolExecutor(1)

    async def respond(self, kind: Any, request: Request) -> Response:
        if self._length >= MAX_QUEUE:
            message = f"The queue is full, with {MAX_QUEUE} requests. Send this one again later."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self._length += 1
        try:
            asked = _parsed(await _body(request), kind)
            question = asked.question()
            text = await self._answer(question, request) if question else None
            return asked.response(self._name, text)
        finally:
            self._length -= 1

    async def _answer(self, question: Question, request: Request) -> str:
        dropped = asyncio.ensure_future(request.receive())  # after the body, only that can come
        try:
            async with self._turn:
                if dropped.done():
                    raise ClientDisconnect
                job = self._thread.submit(self._answerer.answer, question)
                return await asyncio.wrap_future(job)
        finally:
            dropped.cancel()


async def _body(request: Request) -> bytearray:
    """Starlette's own limit answers in plain text, which is neither protocol's form."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            chunks = request.stream()
            while max(size, len(body)) <= MAX_BODY:
                if not (chunk := await anext(chunks)):
                    return body
                body += chunk
    except TimeoutError:
        raise HTTPException(408, f"The request took over {UPLOAD_SECONDS} s to arrive.") from None
    raise HTTPException(413, f"A request has at most {MAX_BODY >> 20} MB. Scale the photo down.")


def _parsed(body: bytearray, kind: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"This is not the JSON that this path takes: {first_line(error)}."
        ) from None


async def _refuse(request: Request, error: Exception) -> Response:
    """In the form of the protocol that the path belongs to."""
    headers: Mapping[str, str] | None = None
    match error:
        case ClientDisconnect():
            return Response(status_code=400)  # nobody reads it
        case HTTPException(status_code=404):
            status, message = 404, "No such path. OpenAI's are under /v1, and Ollama's under /api."
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case InputError():
            status, message = 400, str(error)
        case Unavailable():
            status, message = 503, str(error)
        case _:  # uvicorn then prints the traceback, and closes the connection
            status, message = 500, "kerascap failed on this request. The server's log says why."
            headers = {"Connection": "close"}
    path = request.scope["path"]
    warn(f"{status} for {request.method} {path[:100]!r}. {message}")
    protocol = openai_api if path.startswith("/v1") else ollama_api
    return _Refusal(request, protocol.error(status, message), status, headers)


class _Refusal(JSONResponse):
    """Ends only once the body is in: a client that is cut off while sending never reads why."""

    def __init__(self, request: Request, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._unread = request.stream()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start"} | start)
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(RuntimeError, ClientDisconnect, TimeoutError):  # the first: it is in already
            async with asyncio.timeout(_LINGER_SECONDS):
                async for _ in self._unread:
                    pass
        await send({"type": "http.response.body"})
