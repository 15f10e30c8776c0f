"""`kerascap caption`"""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from kerascap._support.console import plain, say, warn
from kerascap.destinations.job import Job
from kerascap.destinations.rows import Author, Destination, Row, caption_row, joined
from kerascap.destinations.sidecars import Sidecars
from kerascap.destinations.table import Table
from kerascap.formats.model_folder import DEFAULT_MODEL
from kerascap.inference.candidates import MAX_CANDIDATES
from kerascap.tags.lists import MAX_LIST
from kerascap.tags.nouns import MAX_TAGS
from kerascap.tags.tagger import Tagger

from .model_options import model_options, open_with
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
    "--overwrite",
    is_flag=True,
    help="Redo these photos' rows and sidecars, except those that a person wrote or corrected.",
)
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
    if overwrite and not (out or sidecars):
        raise click.UsageError("--overwrite goes with --out or --sidecars.")
    printing = as_json or not (out or sidecars)
    tagger = _tagger(tags, tag_list, printing or bool(out))
    unread: list[Path] = []
    files = _checked_sheets(find_images(paths, unread), show, attention)
    destinations: list[Destination] = [Table(Path(out), overwrite, candidates)] if out else []
    destinations += [Sidecars(overwrite)] if sidecars else []
    beam, lookahead = options["beam"], options["lookahead"]
    author = Author.of(model, tagger, beam=beam, lookahead=lookahead, candidates=candidates)
    job = Job(files, destinations, author)
    if destinations and not (show or attention):
        job.pass_over_finished(
            " --overwrite redoes those that a model captioned." * (not overwrite)
        )
        if not job.photos:
            raise SystemExit(1 if unread else 0)
    opened, search = open_with(model, options)
    if attention:
        from kerascap.reports import attention as sheets

        sheets.check_attention_maps(opened)
    if min_confidence and opened.calibration is None:
        warn("this model's confidence is not calibrated: it only ranks captions.")

    def source(photo: Path) -> Row:
        return caption_row(photo, opened, author, search, candidates, min_confidence, tagger)

    captioned = []
    # On a terminal the printed lines show the progress, and a bar would run through them.
    with closing(job.run(source, bar=not (printing and sys.stdout.isatty()))) as rows:
        for row in rows:
            if printing:
                _print(row, as_json)
            if row.caption is not None:
                captioned.append((row.photo, row.caption))
    if show:
        from kerascap.reports.sheet import draw_sheet

        draw_sheet(Path(show), captioned)
    if attention and captioned:
        sheets.draw_attention_sheet(Path(attention), opened, captioned)
    if job.failed or unread:
        raise SystemExit(1)


def _tagger(count: int | None, tag_list: str | None, has_place: bool) -> Tagger | None:
    if count is None:
        if tag_list is not None:
            raise click.UsageError("--tag-list goes with --tags N, the number of tags a photo.")
        return None
    if not has_place:
        warn("a sidecar holds only the caption. To get the tags, add --out or --json.")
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
