"""`kerascap caption`"""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kerascap._support.console import plain, say, warn
from kerascap.destinations.corrections import Corrections
from kerascap.destinations.job import Job, Source
from kerascap.destinations.rows import Author, Destination, Row, caption_rows, joined
from kerascap.destinations.sidecars import Sidecars
from kerascap.destinations.table import Table
from kerascap.destinations.xmp import XmpSidecars
from kerascap.errors import InputError
from kerascap.inference.asking import SHORT, STYLES, Request
from kerascap.inference.candidates import MAX_CANDIDATES
from kerascap.litert.workers import BATCH
from kerascap.tags.lists import MAX_LIST
from kerascap.tags.nouns import MAX_TAGS
from kerascap.tags.tagger import Tagger

from .model_options import model_option, model_options, open_with
from .options import path_option

_WITH_FROM = {"paths", "table", "show", "as_json", "sidecars", "xmp", "overwrite", "min_confidence"}


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1)
@model_option
@model_options
@path_option("--show", metavar="FILE", help="Also draw the photos with their captions: out.png.")
@path_option(
    "--attention", metavar="FILE", help="Also draw where the model looked for each word: out.png."
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object an image.")
@path_option(
    "--out",
    metavar="FILE",
    help="Add a row a photo to a .csv or .jsonl file. Photos that it has already are passed over.",
)
@click.option(
    "--sidecars", is_flag=True, help="Write photo.txt beside each photo that does not have one."
)
@click.option(
    "--xmp",
    is_flag=True,
    help="Put the caption and tags in photo.jpg.xmp, for a photo library. What it holds stays.",
)
@path_option(
    "--from",
    "table",
    metavar="TABLE",
    help="Take the captions from this corrected .csv or .jsonl, and run no model. Without a PATH, "
    "for all of its photos.",
)
@click.option(
    "--overwrite",
    is_flag=True,
    help="Redo these photos' rows and sidecars, except those that a person wrote or corrected.",
)
@click.option(
    "--style",
    type=click.Choice(STYLES),
    default=SHORT,
    show_default=True,
    help="detailed adds a sentence or two to the short caption.",
)
@click.option("--prompt", metavar="TEXT", help="Ask this of each photo, in place of a caption.")
@click.option("--prefix", metavar="TEXT", help="Put this first in each caption: a trigger word.")
@click.option(
    "--candidates",
    type=click.IntRange(1, MAX_CANDIDATES),
    metavar="N",
    help="Up to N captions a photo that differ from one another, the best first.",
)
@click.option(
    "--tags",
    type=click.IntRange(1, MAX_TAGS),
    metavar="N",
    help="Also give each photo its N nearest nouns, the best first. This downloads SigLIP.",
)
@path_option(
    "--tag-list",
    metavar="FILE",
    help=f"Take the tags from this text file: one a line, and at most {MAX_LIST:,}.",
)
@click.option(
    "--min-confidence",
    type=float,
    default=0.0,
    metavar="X",
    help="Leave a photo without a caption if the confidence, 0 to 1, is lower.",
)
def caption(
    paths: tuple[str, ...],
    model: str,
    show: str | None,
    attention: str | None,
    as_json: bool,
    out: str | None,
    sidecars: bool,
    xmp: bool,
    table: str | None,
    overwrite: bool,
    candidates: int | None,
    tags: int | None,
    tag_list: str | None,
    min_confidence: float,
    **options: Any,
) -> None:
    """Caption photos, or folders of them.

    A file or folder that cannot be read is reported and passed over; the exit status is then 1.
    """
    from kerascap.data import find_images

    if not 0 <= min_confidence <= 1:
        raise click.BadParameter("it must be 0 to 1.", param_hint="--min-confidence")
    if not (paths or table):
        raise click.UsageError("Missing argument 'PATH...'.")
    if overwrite and not (out or sidecars or xmp):
        raise click.UsageError("--overwrite goes with --out, --sidecars or --xmp.")
    try:
        request = Request(options.pop("style"), options.pop("prompt"), options.pop("prefix"))
    except InputError as error:
        raise click.UsageError(str(error)) from error
    if request.prompt and (candidates or min_confidence):
        raise click.UsageError("--prompt takes no --candidates or --min-confidence.")
    if attention and request.changes:  # the maps would be of words that the decoder never wrote
        raise click.UsageError("--attention takes no --style detailed, --prompt or --prefix.")
    printing = as_json or not (out or sidecars or xmp)
    corrections = _corrections(table, min_confidence) if table else None
    tagger = None if table else _tagger(tags, tag_list, printing or bool(out) or xmp)
    unread: list[Path] = []
    files = corrections.photos() if corrections and not paths else find_images(paths, unread)
    files = _checked_sheets(files, show, attention)
    tables = [Table(Path(out), overwrite, candidates)] if out else []
    destinations: list[Destination] = [*tables]
    destinations += [Sidecars(overwrite)] if sidecars else []
    destinations += [XmpSidecars(overwrite)] if xmp else []
    if corrections:
        job = Job(files, destinations, corrections.author)
        captioned = _run(job, corrections.rows, printing, as_json)
        corrections.tell_of_lost()
    else:
        asked = {name: options[name] for name in ("beam", "lookahead")} | request.changes
        author = Author.of(model, tagger, candidates=candidates, **asked)
        job = Job(files, destinations, author)
        if tables and tables[0].corrected and (sidecars or xmp or show):
            warn(f"{out} has corrected rows. To use them elsewhere, give --from {out}, not --out.")
        if destinations and not (show or attention):
            job.pass_over_finished(
                " --overwrite redoes those that a model captioned." * (not overwrite)
            )
            if not job.photos:
                raise SystemExit(1 if unread else 0)
        opened, search = open_with(model, options)
        opened.checked(request)
        if attention:
            from kerascap.reports import attention as sheets

            sheets.check_attention_maps(opened)
        if min_confidence and opened.calibration is None:
            warn("this model's confidence is not calibrated: it only ranks captions.")

        def source(photos: Sequence[Path]) -> list[Row]:
            return caption_rows(
                photos, opened, author, search, candidates, min_confidence, tagger, request
            )

        # Only short captions are written together, and a batch is lost whole at Ctrl-C.
        batch_size = 1 if candidates or request.needs_base_model else BATCH
        at_once = opened.runs_side_by_side(search)
        captioned = _run(job, source, printing, as_json, batch_size if at_once else None)
        if attention and captioned:
            sheets.draw_attention_sheet(Path(attention), opened, captioned)
    if show:
        from kerascap.reports.sheet import draw_sheet

        draw_sheet(Path(show), captioned)
    if job.failed or unread:
        raise SystemExit(1)


def _run(
    job: Job,
    source: Source,
    printing: bool,
    as_json: bool,
    batch_size: int | None = None,
) -> list[tuple[Path, str]]:
    """The photos that got a caption, each with it."""
    captioned = []
    # On a terminal the printed lines show the progress, and a bar would run through them.
    with closing(job.run(source, not (printing and sys.stdout.isatty()), batch_size)) as rows:
        for row in rows:
            if printing:
                _print(row, as_json)
            if row.caption is not None:
                captioned.append((row.photo, row.caption))
    return captioned


def _corrections(table: str, min_confidence: float) -> Corrections:
    context = click.get_current_context()
    given = [
        param.opts[0]
        for param in context.command.params
        if param.name not in _WITH_FROM
        and context.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
    ]
    if refused := [flag for flag in given if flag in ("--out", "--attention")]:
        raise click.UsageError(f"--from goes with --sidecars, --xmp or --show, not {refused[0]}.")
    if given:
        warn(f"--from runs no model, so it makes no use of {', '.join(given)}.")
    return Corrections(Path(table), min_confidence)


def _tagger(count: int | None, tag_list: str | None, has_place: bool) -> Tagger | None:
    if count is None:
        if tag_list is not None:
            raise click.UsageError("--tag-list goes with --tags N, the number of tags a photo.")
        return None
    if not has_place:
        warn("a sidecar holds only the caption. To get the tags, add --out, --xmp or --json.")
        return None
    return Tagger(count, tag_list)


def _checked_sheets(files: list[Path], show: str | None, attention: str | None) -> list[Path]:
    """`files` without the pictures that earlier calls drew."""
    if not (show or attention):
        return files
    if show == attention:
        raise click.UsageError("--show and --attention need two files.")
    from kerascap.reports.sheet import check_sheet, without_sheets

    files = without_sheets(files)
    if show:
        check_sheet(Path(show), files)
    if attention:
        check_sheet(Path(attention), files, "--attention")
    return files


def _print(row: Row, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(row.fields()))
        return
    if row.caption is None:
        say(f"{row.photo}: no caption, as the confidence is only {row.confidence:.2f}.")
    else:
        click.echo(plain(f"{row.photo}: {row.caption}"))
        for other in (row.candidates or [])[1:]:
            click.echo(plain(f"    or: {other.text}"))
        if row.unsure:
            warn(f"the model is unsure of {row.photo} (confidence {row.confidence:.2f}).")
    if row.tags is not None:
        lead = f"{row.photo}:" if row.caption is None else "   "
        click.echo(plain(f"{lead} tags: {joined(row.tags)}"))
