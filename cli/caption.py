"""`kerascap caption`"""

import json
from pathlib import Path

import click

from kerascap._support.console import plain, say
from kerascap.errors import InputError
from kerascap.formats.model_folder import DEFAULT_MODEL

from .model_options import beam_option, encoder_weights_option, lookahead_option
from .options import path_option


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--model",
    metavar="MODEL",
    default=DEFAULT_MODEL,
    show_default=True,
    help="A model folder, a run, an export, or a shipped model's name.",
)
@beam_option
@lookahead_option
@encoder_weights_option
@path_option("--show", metavar="FILE", help="Also draw the photos with their captions: out.png.")
@path_option(
    "--attention", metavar="FILE", help="Also draw where the model looked for each word: out.png."
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object an image.")
def caption(
    paths: tuple[str, ...],
    model: str,
    beam: int | None,
    lookahead: float | str | None,
    encoder_weights: str | None,
    show: str | None,
    attention: str | None,
    as_json: bool,
) -> None:
    """Caption photos, or folders of them.

    A file that cannot be read is reported and passed over, and the exit status is then 1.
    """
    from kerascap.data import find_images
    from kerascap.inference.evaluation import caption_files
    from kerascap.inference.loading import open_model

    if show and show == attention:
        raise click.UsageError("--show and --attention need two files.")
    files = find_images(paths)
    if show or attention:
        from kerascap.reports.sheet import without_sheets

        files = without_sheets(files)
    if show:
        from kerascap.reports.sheet import check_sheet, draw_sheet

        check_sheet(Path(show), files)
    if attention:
        from kerascap.reports import attention as sheets

        sheets.check_attention_sheet(Path(attention), files)
    opened = open_model(model, encoder_weights)
    if attention:
        sheets.check_attention_maps(opened)
    captioned = []
    for path, found in caption_files(opened, files, opened.choose_search(beam, lookahead)):
        if isinstance(found, InputError):
            say(f"Error: {found}")
            continue
        captioned.append((path, found.text))
        if as_json:
            click.echo(
                json.dumps({"image": str(path), "caption": found.text, "score": found.score})
            )
        else:
            click.echo(plain(f"{path}: {found.text}"))
    if show:
        draw_sheet(Path(show), captioned)
    if attention and captioned:
        sheets.draw_attention_sheet(Path(attention), opened, captioned)
    if len(captioned) < len(files):
        raise SystemExit(1)
