"""`kerascap train`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kerascap.formats.search import Search
from kerascap.runs.settings import (
    BASELINES,
    CHOICES,
    DEFAULT_DECODER,
    DEFAULT_ENCODER,
    FINE_TUNING_RATE,
    POOLED_DECODER,
    REWARDS,
    RL_EPOCHS,
    SCHEDULES,
    Settings,
    flag,
)

from .model_options import encoder_weights_option
from .options import data_options, path_option


def setting(name: str, text: str, kind: Any = None, default: Any = None) -> Callable[..., Any]:
    """The option for a field of Settings. It is None unless given, so that --config can show."""
    shown = getattr(Settings, name) if default is None else default
    if shown is not None:
        text += f"  [default: {shown}]"
    metavar = {int: "N", float: "X"}.get(kind, kind if isinstance(kind, str) else None)
    if kind is None or isinstance(kind, str):
        kind = click.Choice(CHOICES[name]) if name in CHOICES else str
    return click.option(flag(name), type=kind, metavar=metavar, help=text)


def by_decoder(field: str) -> str:
    return ", ".join(f"{getattr(plan, field)} for {name}" for name, plan in SCHEDULES.items())


_BASELINES = "; ".join(f"{m}: {' or '.join(names)}" for m, names in BASELINES.items() if names)


@click.command()
@click.argument("data", required=False)
@click.option("--out", metavar="RUN", help="The run's folder.  [default: runs/NAME]")
@click.option("--resume", is_flag=True, help="Go on from the run's last checkpoint, if it has one.")
@path_option("--config", metavar="FILE", help="A run's settings.json. Flags override it.")
@setting("init", "Start from this model.", "MODEL")
@data_options
@setting("encoder", "The frozen image encoder.", default=f"{DEFAULT_ENCODER}; pixels for demo")
@encoder_weights_option
@setting(
    "grid",
    "Also extract an N x N grid of features.",
    int,
    f"{by_decoder('grid')}; less for an encoder with a coarser map",
)
@setting("normalization", "How features are scaled.", default="the encoder's")
@setting(
    "decoder",
    "The network that writes captions.",
    default=f"{DEFAULT_DECODER}; {POOLED_DECODER} for demo, or with no grid",
)
@setting("tokenizer", "Whole words, or pieces of words.", default="word")
@setting("min_count", "Learn words seen this often.", int, "by the data's size")
@setting("epochs", "Cross-entropy epochs; a small set gets more.", int, by_decoder("epochs"))
@setting(
    "learning_rate",
    "The peak rate of cross-entropy.",
    float,
    f"{by_decoder('learning_rate')}, {FINE_TUNING_RATE} with --init",
)
@setting(
    "label_smoothing",
    "The share of each cross-entropy target that is spread over all words.",
    float,
    f"{SCHEDULES['attention'].label_smoothing} for a new attention decoder, else 0",
)
@setting("method", "What follows cross-entropy; xe for nothing.")
@setting("reward", f"One of {', '.join(REWARDS)}, or a sum: cider=1,embedding=0.5.", "SPEC")
@setting("baseline", f"{_BASELINES}.", "NAME", "the first")
@setting("samples", "Captions sampled for each image.", int)
@setting("xe_weight", "Weight of a cross-entropy term beside the reward.", float)
@setting("rl_epochs", "Epochs of --method.", int, RL_EPOCHS)
@setting("rl_learning_rate", "The peak rate of RL.", float)
@setting("value_epochs", "Epochs of fitting a value network, for a critic or lookahead.", int)
@setting("embedding_epochs", "Epochs of fitting the embedding reward.", int)
@setting("batch_size", "Images a step, over all devices.", int)
@setting(
    "patience", "End a stage after N epochs with no better validation CIDEr.", int, "4 or more"
)
@setting("max_length", "Tokens at which a new caption is cut.", int, "enough for 99% of captions")
@setting("beam", "The model's default beam size.", int, Search.beam)
@setting("length_penalty", "Beams rank by log p / length ** X.", float, Search.length_penalty)
@setting("seed", "The same seed gives the same model.", int)
@setting("strategy", "One device, all of this machine's, or the workers in TF_CONFIG.")
def train(out: str | None, resume: bool, config: str | None, **flags: Any) -> None:
    """Train a model: cross-entropy, then reinforcement learning.

    DATA is a folder or a caption file. `flickr8k` downloads that set; `demo`, the default, is
    built-in scenes of coloured shapes.
    """
    from kerascap.runs.command import train_command

    given = {name: value for name, value in flags.items() if value is not None}
    train_command(given, Path(out) if out else None, resume, Path(config) if config else None)
