"""`kerascap serve`"""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

from kerascap._support.console import plain, say
from kerascap.errors import InputError

from .model_options import model_option, model_options, open_with


@click.command()
@model_option
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen. An address that other computers can reach needs --api-key.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=11435,
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--api-key",
    metavar="KEY",
    envvar="KERASCAP_API_KEY",
    show_envvar=True,
    help="Answer only requests that have this key.",
)
@model_options
def serve(model: str, host: str, port: int, api_key: str | None, **options: Any) -> None:
    """Caption photos for apps that speak OpenAI's or Ollama's API."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("The server needs an extra. In kerascap's folder: pip install '.[serve]'")
    from kerascap.server.access import Access
    from kerascap.server.answers import Answerer
    from kerascap.server.app import make_server

    try:
        access = Access.of(host, api_key)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    with access.listen(port) as listener:  # first, so that a busy port is found before a download
        opened, search = open_with(model, options)
        opened.describe(np.zeros((8, 8, 3), np.uint8), search)  # the first caption loads the rest
        name = plain(Path(model).absolute().name)  # a client has no need of the whole path
        address = f"[{access.address}]" if ":" in access.address else access.address
        url = f"http://{address}:{listener.getsockname()[1]}"
        say(f"Serving {name} at {url} for Ollama's clients, and {url}/v1 for OpenAI's.")
        with suppress(KeyboardInterrupt):
            make_server(Answerer(opened, search), name, access).run([listener])
