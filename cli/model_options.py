"""The options of the commands that run a model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from kerascap.formats.model_folder import DEFAULT_MODEL
from kerascap.formats.search import MAX_BEAM, Search

from .options import path_option, together

if TYPE_CHECKING:
    from kerascap.inference.base import BaseCaptioner


def _checked_beam(ctx: click.Context, param: click.Parameter, beam: int | None) -> int | None:
    Search().overridden(beam=beam)  # refuses a bad one before any work
    return beam


def weight(text: str) -> float | str:
    return text if text == "auto" else click.FLOAT(text)


model_option = click.option(
    "--model",
    metavar="MODEL",
    default=DEFAULT_MODEL,
    show_default=True,
    help="A model folder, a run, an export, a shipped model's name, or hf://OWNER/NAME.",
)
beam_option = click.option(
    "--beam",
    type=int,
    callback=_checked_beam,
    metavar="N",
    help=f"1 (greedy) to {MAX_BEAM}.  [default: the model's]",
)
_lookahead_option = click.option(
    "--lookahead",
    type=weight,
    help="Rank beams with the value network too: the policy's weight, 0 to 1, or `auto` for the "
    "one chosen on the validation split.",
)
weights_option = path_option(
    "--encoder-weights", metavar="DIR", help="Take the encoder from this folder, not the network."
)
trust_code_option = click.option(
    "--trust-code",
    is_flag=True,
    help="Import the module:Name parts that a stored model or run names.",
)
model_options = together(beam_option, _lookahead_option, weights_option, trust_code_option)


def open_with(model: str, options: Mapping[str, Any]) -> tuple["BaseCaptioner", Search]:
    """The model and the search that a command's `model_options` ask for."""
    from kerascap.inference import open_model

    opened = open_model(model, options["encoder_weights"], options["trust_code"])
    return opened, opened.choose_search(options["beam"], options["lookahead"])
