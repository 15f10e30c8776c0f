"""`kerascap export`"""

from pathlib import Path

import click

from kerascap.formats.manifest import FORMATS, QUANTIZATIONS

from .model_options import beam_option, encoder_weights_option, lookahead_option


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
@beam_option
@lookahead_option
@encoder_weights_option
def export(
    model: str,
    form: str,
    out: str,
    quantize: str,
    beam: int | None,
    lookahead: float | str | None,
    encoder_weights: str | None,
) -> None:
    """Write MODEL, with its encoder, for TF Serving or for a phone.

    MODEL is a model folder, a run, or a shipped model's name. The export is run against the Keras
    model, and kept only if the two agree.
    """
    from kerascap.export.command import export_command

    export_command(model, form, Path(out), quantize, beam, lookahead, encoder_weights)
