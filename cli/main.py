"""The `kerascap` command: finds each subcommand, and turns bad input into one message."""

import atexit
import gc
import importlib
from typing import Any

import click

from kerascap import __version__
from kerascap._support.console import plain, write_utf8
from kerascap.errors import InputError

COMMANDS = (
    "train",
    "caption",
    "alt",
    "serve",
    "evaluate",
    "score",
    "compare",
    "check",
    "export",
    "report",
    "reproduce",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"{__package__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(plain(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Train, score, run and export image-captioning models."""
    write_utf8()
    atexit.register(gc.freeze)  # collecting TensorFlow's objects on the way out takes a second
