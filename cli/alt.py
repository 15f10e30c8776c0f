"""`kerascap alt`"""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import click

from kerascap._support.console import plain, progress, say, warn
from kerascap._support.storage import NoRoomError
from kerascap.data.folders import is_image_name
from kerascap.data.images import ImageError
from kerascap.destinations.corrections import Corrections
from kerascap.destinations.markup import TEMPLATE, Gap
from kerascap.destinations.page import Page
from kerascap.destinations.rows import Author, Row, caption_rows
from kerascap.destinations.site import SHOWS_AS_TEXT, LeftAlone, Site
from kerascap.errors import InputError
from kerascap.formats.model_folder import DEFAULT_MODEL

from .model_options import model_options, open_with
from .options import path_option

Rows = Callable[[Path], Row | None]
UNSURE, UNREADABLE = "unsure", "that cannot be read"


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Change the files as the diff shows.")
@click.option(
    "--check",
    is_flag=True,
    help="List the images without alt text, and exit with 1 if there are any. Needs no model.",
)
@path_option(
    "--from",
    "table",
    metavar="TABLE",
    help="Take the captions from a table of `caption --out`, in place of a model's.",
)
@click.option(
    "--model",
    metavar="MODEL",
    help=f"A model's name or folder, a run, or an export.  [default: {DEFAULT_MODEL}]",
)
@model_options
def alt(
    paths: tuple[str, ...],
    write: bool,
    check: bool,
    table: str | None,
    model: str | None,
    **options: Any,
) -> None:
    """Add alt text to the images in Markdown and HTML that have none.

    PATH is a site's folder, or a page. Without --write, this only shows a diff.
    """
    if write and check:
        raise click.UsageError("Give --write or --check, not both.")
    if table and (model or any(options.values())):
        raise click.UsageError("--from takes the place of --model and its options.")
    site = Site(paths)
    pages, in_code, failed = [], 0, len(site.unread)
    for path in site.pages:
        try:
            page = Page(path)
        except (InputError, OSError) as error:
            failed += _report(path, "read", error)
            continue
        in_code += page.in_code
        pages += [page] if page.gaps else []
    left = Counter({"in code or comments": in_code})
    if check:
        failed += _check(site, pages)
    else:
        rows = Corrections(Path(table)).row if table else _model_rows(model, options)
        failed += _fill(site, pages, cache(rows), write, left)
    if left := +left:
        say(f"Left alone: {', '.join(f'{n:,} {reason}' for reason, n in left.items())}.")
    if left[UNSURE]:
        say(
            "To settle the unsure ones, correct their rows in a table of `kerascap caption PHOTOS "
            "--out alt.csv`, and run this again with --from alt.csv."
        )
    if failed or left[UNREADABLE]:
        raise SystemExit(1)


def _check(site: Site, pages: list[Page]) -> int:
    missing = 0
    for page in pages:
        for gap in page.gaps:
            if gap.source is None:
                warn(f"{page.place(gap)}: {SHOWS_AS_TEXT}.")
                continue
            source = gap.source.replace(TEMPLATE, "...")
            click.echo(plain(f"{page.place(gap)}: no alt text for {source:.200}"))
            missing += 1
    say(f"Images without alt text: {missing:,}. Pages: {len(site.pages):,}.")
    return missing


def _fill(site: Site, pages: list[Page], rows: Rows, write: bool, left: Counter[str]) -> int:
    """Page by page, so that a job that is stopped keeps its work. Gives the number that failed."""
    total = sum(len(page.gaps) for page in pages)
    filled = failed = 0
    # On a terminal the diff shows the progress, and a bar would run through it.
    with nullcontext(int) if sys.stdout.isatty() else progress("Captioning", total) as advance:
        for page in pages:
            captions = {}
            for gap in page.gaps:
                try:
                    captions[gap] = _caption(site.photo(page, gap), rows)
                except LeftAlone as why:
                    left[why.reason] += 1
                    if why.detail:
                        say(f"{page.place(gap)}: {why.detail}.")
                advance(1)
            try:
                if write and captions:
                    page.write(captions)
            except NoRoomError:
                raise
            except (InputError, OSError) as error:
                failed += _report(page.path, "written", error)
                continue
            filled += len(captions)
            _print_diff(page, captions)
    done = "Wrote" if write else "Would write"
    way_on = f" Read the diff{' before you publish' if write else ', then add --write'}."
    say(f"{done} alt text for {filled:,} of {total:,} images without any.{way_on * bool(filled)}")
    return failed


def _model_rows(model: str | None, options: dict[str, Any]) -> Rows:
    """The model is opened for the first photo, as a finished site needs none."""
    name = model or DEFAULT_MODEL
    author, opened = Author.of(name), cache(lambda: open_with(name, options))

    def row(photo: Path) -> Row:
        if not is_image_name(photo.name):
            raise LeftAlone("of a type that no model reads", f"no model reads {photo}")
        captioner, search = opened()
        return caption_rows([photo], captioner, author, search)[0]

    return row


def _caption(photo: Path, rows: Rows) -> str:
    try:
        row = rows(photo)
    except ImageError as error:
        raise LeftAlone(UNREADABLE, str(error).rstrip(".")) from error
    if row is None or not (row.caption or "").strip():
        raise LeftAlone("without a caption", f"there is no caption for {photo}")
    if row.unsure:
        raise LeftAlone(UNSURE, f'unsure ({row.confidence:.2f}) of "{row.caption}" for {photo}')
    return row.caption or ""


def _print_diff(page: Page, captions: dict[Gap, str]) -> None:
    for line in page.diff(captions):
        click.secho(line, nl=False, fg={"+": "green", "-": "red"}.get(line[0]))


def _report(page: Path, verb: str, error: Exception) -> int:
    say(f"Error: {page} cannot be {verb}: {getattr(error, 'strerror', error)}.")
    return 1
