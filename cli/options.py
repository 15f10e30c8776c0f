"""The options that go wherever DATA does."""

import os
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from kerascap.data.source import DataSource

Command = TypeVar("Command", bound=Callable[..., Any])


def path_option(*names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that names a file or folder. A shell leaves the ~ of `--out=~/x` as it is."""
    return click.option(*names, type=os.path.expanduser, **settings)


_OPTIONS = (
    path_option("--images", metavar="DIR", help="Where the images are, if not beside DATA."),
    path_option(
        "--features",
        metavar="FILE",
        help="An .npz of `names` and `features`, used in place of the images.",
    ),
    click.option(
        "--captions",
        metavar="PATTERN",
        help="Which caption files to read in a folder that has several: a name, or '*2017.json'.",
    ),
    click.option("--image-column", metavar="NAME", help="The table's column of image names."),
    click.option(
        "--caption-column",
        metavar="NAME",
        help="The column of captions, or several with commas. A nested field is en.caption.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help=f"The caption files' encoding, such as cp1252.  [default: {DataSource.encoding}]",
    ),
    click.option(
        "--resplit",
        is_flag=True,
        default=None,
        help="Ignore the data's own splits and draw new ones.",
    ),
    click.option(
        "--strict",
        is_flag=True,
        default=None,
        help="Stop at any problem in the data, where otherwise its rows are skipped.",
    ),
)


def data_options(command: Command) -> Command:
    """Add the options of a DataSource. Each is None when it is not given."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def data_source(data: str | None, options: dict[str, Any]) -> DataSource:
    """Take those options out of a command's keyword arguments."""
    given = {field.name: options.pop(field.name, None) for field in fields(DataSource)}
    given["data"] = data
    return DataSource(**{name: value for name, value in given.items() if value is not None})
