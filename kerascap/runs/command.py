"""`kerascap train`: settings from a file and flags, the run, and what to do next."""

import shlex
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

from kerascap._support.console import say
from kerascap.data.source import DEMO, DataSource
from kerascap.errors import InputError
from kerascap.inference.loading import open_model
from kerascap._support.paths import user_path
from kerascap.runs.tf_config import worker_shard
from kerascap.runs.launch import train
from kerascap.runs.run_folder import SETTINGS, Run, default_folder
from kerascap.runs.settings import Settings, flag
from kerascap.runs.settings_file import changed, flat, for_other_data, read_flags, read_settings

_SHOWN = 5


def train_command(
    flags: dict[str, Any], out: Path | None, resume: bool, config: Path | None
) -> None:
    """Flags override `config`; on a resume, whatever neither gives is as the run saved it."""
    layers = [for_other_data(read_flags(config), flags.get("data")) if config else {}, flags]
    settings = reduce(changed, layers, Settings())
    if settings.strategy == "multi-worker" and not out:
        raise InputError("--strategy multi-worker needs an --out that all workers can read.")
    out = user_path(out) if out else default_folder(settings.data.data, resume)
    if resume and (out / SETTINGS).is_file():
        settings = changed(read_settings(out / SETTINGS), _given(settings, layers))
    was_finished = Run(out).state.finished
    try:
        run = train(settings, out, resume)
    except KeyboardInterrupt:
        say(f"\nStopped. To go on, run the same command with --out {out} --resume")
        raise SystemExit(130) from None
    if not was_finished and worker_shard(settings.strategy)[0] == 0:
        _conclude(settings, run)


def _given(settings: Settings, layers: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that were asked for, with their paths in the form in which a run saves them."""
    values = flat(settings.absolute())
    return {name: values[name] for layer in layers for name in layer if values[name] is not None}


def _conclude(settings: Settings, run: Run) -> None:
    best, folder = run.state.best, str(run.folder)
    when = f"{best['stage'].upper()} epoch {best['epoch']}" if best["epoch"] else "the start"
    say(f"\nBest model: {run.path('best')}, with val CIDEr {best['val_cider']:.3f}, from {when}.")
    if settings.data.data == DEMO:
        _show_demo(settings, run)
        say("\nNow real photos, from Flickr8k (a 1 GB download) or from a folder of your own:")
        say("    kerascap train flickr8k\n    kerascap train path/to/photos")
        return
    data = [settings.data.data]
    for name, value in asdict(settings.data).items():
        if name != "data" and value != getattr(DataSource, name):
            data += [flag(name)] if value is True else [flag(name), value]
    offline = ["--encoder-weights", settings.encoder_weights] if settings.encoder_weights else []
    for words in ["caption", "photo.jpg", "--model", folder], ["evaluate", folder, *data]:
        say(f"    kerascap {shlex.join([*words, *offline])}")


def _show_demo(settings: Settings, run: Run) -> None:
    from kerascap.data import load_data
    from kerascap.metrics import Scorer

    model = open_model(run.folder, settings.encoder_weights)
    examples = load_data(settings.data).split("test")
    found = model.describe_examples(examples, settings.data.features, model.choose_search())
    captions = [caption.text for caption in found]
    cider = Scorer([example.captions for example in examples]).score(captions)["cider"]
    say(f"On {len(examples)} held-out scenes its CIDEr is {cider:.2f}. For example:")
    for example, caption in zip(examples[:_SHOWN], captions, strict=False):
        say(f"    {caption}\n        (a reference: {example.captions[0]})")
