"""`kerascap export`"""

import shlex
from typing import Any

import click
from rich import filesize

from kerascap._support.console import say
from kerascap._support.paths import user_path
from kerascap.errors import InputError
from kerascap.formats.manifest import FORMATS, QUANTIZATIONS

from .model_options import model_options, open_with
from .options import path_option


@click.command()
@click.argument("model")
@click.option("--format", "form", type=click.Choice(FORMATS), required=True)
@click.option(
    "--out",
    metavar="PATH",
    required=True,
    help="A .tflite file; or, for a SavedModel, the folder that gets the next numbered version.",
)
@click.option(
    "--quantize",
    type=click.Choice(QUANTIZATIONS),
    default=QUANTIZATIONS[0],
    show_default=True,
    help="How a TFLite file stores its weights.",
)
@click.option(
    "--webp",
    is_flag=True,
    help="Let a SavedModel read WebP too. It then needs TF Serving 2.20 or later.",
)
@path_option(
    "--photos",
    metavar="PATH",
    multiple=True,
    help="A photo, or a folder of them, to check the export on.  [default: a run's validation "
    "photos, else built-in images]",
)
@model_options
def export(
    model: str,
    form: str,
    out: str,
    quantize: str,
    webp: bool,
    photos: tuple[str, ...],
    **options: Any,
) -> None:
    """Write MODEL, with its encoder, for TF Serving or for a phone.

    MODEL is a model folder, a run, a shipped model's name, or hf://OWNER/NAME. The export is run
    against the Keras model, and kept only if the two agree.
    """
    from kerascap.data import find_images
    from kerascap.export.targets import check_saved_model_target, check_tflite_target

    path = user_path(out)
    if form == "savedmodel" and quantize != "none":
        raise InputError(f"--quantize {quantize} is for --format tflite. Leave it out.")
    if form == "tflite" and webp:
        raise InputError("--webp is for --format savedmodel: a TFLite file takes pixels.")
    files = find_images(photos)
    (check_tflite_target if form == "tflite" else check_saved_model_target)(path)
    opened, search = open_with(model, options)
    captioner = opened.in_keras()

    from kerascap.export import export_saved_model, export_tflite
    from kerascap.export.photos import validation_photos
    from kerascap.formats.model_folder import is_name

    if not (files or is_name(model)):
        files = validation_photos(user_path(model))
    if form == "tflite":
        written = export_tflite(captioner, path, quantize, search, photos=files)
    else:
        written = export_saved_model(captioner, path, search, photos=files, webp=webp)
    parts = written.rglob("*") if written.is_dir() else [written]
    size = sum(file.stat().st_size for file in parts if file.is_file())
    say(f"Wrote {written} ({filesize.decimal(size)}). Try it:")
    say(f"    kerascap caption photo.jpg --model {shlex.quote(str(path))}")
