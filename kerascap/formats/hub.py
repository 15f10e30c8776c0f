"""A model folder on the Hugging Face Hub: hf://OWNER/NAME, or hf://OWNER/NAME@REVISION."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kerascap._support.downloads import HUB_NAME, DownloadError, fetch, newest_commit
from kerascap.errors import InputError

HUB = "hf://"


def is_on_hub(model: Any) -> bool:
    return isinstance(model, str) and model.startswith(HUB)


def hub_name(model: str) -> re.Match[str]:
    """Its `repository` and its `revision`."""
    if not (name := HUB_NAME.fullmatch(model)):
        raise InputError(f"A model on the hub is hf://OWNER/NAME[@REVISION], not {model!r}.")
    return name


def is_pinned(model: str) -> bool:
    """Whether it names a commit, and so always means the same files."""
    return bool(re.fullmatch("[0-9a-f]{40}", hub_name(model)["revision"] or ""))


def at_commit(model: str, commit: str) -> str:
    return f"{HUB}{hub_name(model)['repository']}@{commit}"


def download(model: str, files: Sequence[str], is_sound: Callable[[Path], bool]) -> Path:
    """The folder, named after its commit, that has those of `files` that the repository has.

    A branch is looked up each time. If the hub does not answer, the last download stands in.
    """
    pinned = is_pinned(model)

    def is_current(folder: Path) -> bool:
        return is_sound(folder) and (pinned or newest_commit(model) in (None, folder.name))

    try:
        folder = fetch(model, list(files), is_current, model, "")
        if any((folder / file).exists() for file in files) and not is_sound(folder):
            folder = fetch(model, list(files), is_current, f"{model} again", "", again=True)
    except DownloadError as error:
        raise InputError(f"{error.failure}.") from error
    return folder
