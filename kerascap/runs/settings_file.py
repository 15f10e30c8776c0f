"""Settings as a JSON file: what a run saves, and what --config reads."""

import difflib
import json
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from kerascap.data.source import DEMO, DataSource
from kerascap.errors import InputError
from kerascap._support.storage import write_text
from kerascap.runs.settings import Settings

FORMAT_VERSION = 1
_DATA_FIELDS = tuple(field.name for field in fields(DataSource))
_TYPES = get_type_hints(Settings) | get_type_hints(DataSource)
_DEPENDANTS = {
    "method": ("baseline", "value_epochs"),
    "encoder": ("normalization", "encoder_weights"),
    "decoder": ("decoder_options", "epochs", "learning_rate", "grid", "label_smoothing"),
    "init": ("decoder_options",),
}
_KINDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def flat(settings: Settings) -> dict[str, Any]:
    """One key a flag, the data's among them."""
    values = asdict(settings)
    return values.pop("data") | values


def changed(settings: Settings, changes: dict[str, Any]) -> Settings:
    """`settings` with the flags in `changes`. What was resolved for a replaced choice is unset."""
    old, new = flat(settings), dict(changes)
    for name, dependants in _DEPENDANTS.items():
        if changes.get(name, old[name]) != old[name]:
            new = {dependant: flat(Settings())[dependant] for dependant in dependants} | new
    if (new.get("method", old["method"]) == "xe") != (old["method"] == "xe"):
        new = {"rl_epochs": None} | new
    source = {name: new.pop(name) for name in _DATA_FIELDS if name in new}
    return replace(settings, data=replace(settings.data, **source), **new)


def for_other_data(flags: dict[str, Any], data: str | None) -> dict[str, Any]:
    """A file's `flags`, less those about its own data if it names other data than `data`."""
    if (
        data is None
        or DataSource(flags.get("data", data)).absolute() == DataSource(data).absolute()
    ):
        return flags
    own = {*_DATA_FIELDS, "max_length"}
    if flags["data"] == DEMO:
        own |= {"encoder", "normalization", "decoder_options", "epochs", "rl_epochs"}
    return {name: value for name, value in flags.items() if name not in own}


def write_settings(path: Path, settings: Settings) -> None:
    values = {"format_version": FORMAT_VERSION} | flat(settings)
    write_text(path, json.dumps(values, indent=2) + "\n")


def read_settings(path: Path) -> Settings:
    """A key that the file leaves out keeps its default."""
    return changed(Settings(), read_flags(path))


def read_flags(path: Path) -> dict[str, Any]:
    """The keys that the file has, checked."""
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a JSON settings file: {error}. JSON has no comments, and no comma "
            "before a closing bracket."
        ) from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold one JSON object, like a run's settings.json.")
    if "format_version" in values and "rl_learning_rate" in values:
        values.setdefault("label_smoothing", 0.0)  # what a run that saved no such key trained with
    version = values.pop("format_version", FORMAT_VERSION)
    if type(version) not in (int, float):
        raise InputError(f"{path}: format_version must be {_KINDS[int]}, not {version!r}.")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this kerascap reads {FORMAT_VERSION}. "
            "Upgrade kerascap."
        )
    try:
        flags = {name: _checked(name, value) for name, value in values.items()}
        changed(Settings(), flags)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return flags


def _checked(name: str, value: Any) -> Any:
    if name not in _TYPES:
        near = difflib.get_close_matches(name, _TYPES, 1)
        raise InputError(f"there is no setting {name!r}." + "".join(f" Is it {n}?" for n in near))
    hint = _TYPES[name]
    kinds = (dict,) if get_origin(hint) is dict else get_args(hint) or (hint,)
    if float in kinds and type(value) is int:
        return float(value)
    if int in kinds and type(value) is float and value.is_integer():
        return int(value)
    if type(value) not in kinds:
        raise InputError(f"{name} must be {_KINDS.get(kinds[0], 'an object')}, not {value!r}.")
    return value
