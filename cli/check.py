"""kerascap check"""

import json
from dataclasses import replace
from typing import Any

import click

from kerascap._support.console import plain, say
from kerascap._support.paths import user_path
from kerascap.data import CaptionSet, Problem
from kerascap.errors import InputError

from .options import data_options, data_source


@click.command()
@click.argument("data")
@data_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def check(data: str, as_json: bool, **options: Any) -> None:
    """List what is wrong with DATA, and count what is usable.

    DATA is a folder, a caption file, `demo` or `flickr8k`. Problems give exit status 1 only with
    --strict, or if --features could not be trained on.
    """
    from kerascap.data import checked_data

    source = data_source(data, options)
    found = checked_data(replace(source, strict=False), quiet=True)
    refusal = _refusal(source.features, found) if source.features else None
    if refusal:
        found = replace(found, problems=(*found.problems, refusal))
    for note in found.notes:
        say(note)
    if as_json:
        click.echo(json.dumps(found.report()))
    else:
        for problem in found.problems:
            click.echo(plain(problem))
        click.echo(f"Usable: {found.summary()}. Found {found.tally()}.")
    if refusal:
        raise InputError(str(refusal))
    if source.strict and found.faults():
        raise click.ClickException(f"--strict: the data has {found.tally()}.")


def _refusal(features: str, data: CaptionSet) -> Problem | None:
    """Why `train` would refuse the features of the usable images, if it would."""
    from kerascap.features.precomputed import read_features

    file = user_path(features)
    try:
        read_features(file, [example.name for example in data.examples])
    except InputError as error:
        return Problem(file, None, str(error).removeprefix(f"{file}: "))
    return None
