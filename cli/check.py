"""kerascap check"""

import json
from dataclasses import replace
from typing import Any

import click

from kerascap._support.console import plain, say

from .options import data_options, data_source


@click.command()
@click.argument("data")
@data_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def check(data: str, as_json: bool, **options: Any) -> None:
    """List what is wrong with DATA, and count what is usable.

    DATA is a folder, a caption file, `demo` or `flickr8k`. Problems give exit status 1 only with
    --strict.
    """
    from kerascap.data import checked_data

    source = data_source(data, options)
    found = checked_data(replace(source, strict=False), quiet=True)
    for note in found.notes:
        say(note)
    if as_json:
        click.echo(json.dumps(found.report()))
    else:
        for problem in found.problems:
            click.echo(plain(problem))
        click.echo(f"Usable: {found.summary()}. Found {found.tally()}.")
    if source.strict and found.problems:
        raise click.ClickException(f"--strict: the data has {found.tally()}.")
