"""Fetching an encoder's or a model's files, from Hugging Face or from a URL."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from kerascap._support.console import console, say, warn
from kerascap._support.storage import cache_folder, staged
from kerascap.errors import InputError, first_line

HUB_NAME = re.compile(r"hf://(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[\w./-]+))?")

_MOST_COMMITS, _PATIENCE_SECONDS = 50, 10
_LOG_IN = "set HF_TOKEN to your access token"


class DownloadError(InputError):
    """`failure` is its message, less the way out that --encoder-weights gives."""

    failure: str


def fetch(
    origin: str,
    patterns: list[str],
    is_whole: Callable[[Path], bool],
    what: str,
    way_out: str,
    again: bool = False,
) -> Path:
    """The folder with the files of `origin` that match `patterns`. A whole one needs no network.

    `origin` is hf://OWNER/MODEL, or a URL under which lies the one file that `patterns` names.
    `again` replaces the files that are there.
    """
    if not (name := HUB_NAME.fullmatch(origin)):
        folder, (file,) = cache_folder() / "weights", patterns
        if again or not is_whole(folder):
            import pooch

            with _downloading(what, way_out), staged(folder / file) as draft:
                download = pooch.HTTPDownloader(progressbar=console.is_terminal)
                download(f"{origin}/{file}", str(draft), None)
        return folder

    import huggingface_hub as hub
    from huggingface_hub import constants

    # A commit's folder in the client's documented layout. Asking the client takes half a second.
    own = f"models--{name['repository'].replace('/', '--')}/snapshots/{name['revision']}"
    if not again and (folder := Path(constants.HF_HUB_CACHE, own)).is_dir() and is_whole(folder):
        return folder

    def snapshot(**options: Any) -> Path:
        repository, revision = name["repository"], name["revision"]
        return Path(
            hub.snapshot_download(repository, revision=revision, allow_patterns=patterns, **options)
        )

    with suppress(OSError, ValueError):  # not cached, or a malformed name, which is reported below
        if not again and is_whole(folder := snapshot(local_files_only=True)):
            return folder
    bars = nullcontext() if console.is_terminal else hub.utils.disable_progress_bars()
    level = hub.logging.get_verbosity()
    hub.logging.set_verbosity(hub.logging.CRITICAL)  # it has notes on tokens and retries
    try:
        with _downloading(what, way_out), bars:
            return snapshot(force_download=again)
    finally:
        hub.logging.set_verbosity(level)


def newest_commit(origin: str) -> str | None:
    """That of a repository's branch or tag; or None, if the hub does not say."""
    import huggingface_hub as hub

    if hub.is_offline_mode():
        return None
    repository, _, branch = origin.removeprefix("hf://").partition("@")
    try:
        return hub.model_info(repository, revision=branch or None, timeout=_PATIENCE_SECONDS).sha
    except Exception as error:
        warn(f"using the last download of {origin}, which may be out of date: {_cause(error)}.")
        return None


def history(origin: str) -> Iterator[tuple[str, dict[str, str]]]:
    """A repository's last commits, newest first, each with the SHA-256 of its large files."""
    import huggingface_hub as hub

    repository, _, branch = origin.removeprefix("hf://").partition("@")
    with _downloading(f"the history of {origin}", "give a copy of the repository"):
        for commit in hub.list_repo_commits(repository, revision=branch or None)[:_MOST_COMMITS]:
            entries = hub.list_repo_tree(repository, revision=commit.commit_id)
            files = (entry for entry in entries if isinstance(entry, hub.RepoFile))
            yield commit.commit_id, {file.path: file.lfs.sha256 for file in files if file.lfs}


@contextmanager
def from_the_hub() -> Iterator[None]:
    """For SigLIP beside a model: --encoder-weights reaches only that model's own encoder."""
    try:
        yield
    except DownloadError as error:
        raise InputError(
            f"{error.failure}, or run this on a computer that is online and copy its Hugging Face "
            "cache (HF_HUB_CACHE) to this one."
        ) from error


@contextmanager
def _downloading(what: str, way_out: str) -> Iterator[None]:
    say(f"Downloading {what}")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the clients' errors have no closer base in common
        failure = f"Could not download {what}: {_cause(error)}"
        refusal = DownloadError(f"{failure}, or {way_out} with --encoder-weights.")
        refusal.failure = failure
        raise refusal from error


def _cause(error: BaseException) -> str:
    """What went wrong, and what to do. The client wraps a server's answer in errors of its own."""
    answered: BaseException | None = error
    while answered and getattr(answered, "response", None) is None:
        answered = answered.__cause__
    response = getattr(answered, "response", None)
    status = getattr(response, "status_code", None)
    if response is not None and response.headers.get("X-Error-Code") == "GatedRepo":
        return f"the model is gated. Accept its terms on its Hugging Face page and {_LOG_IN}"
    if status == 429:
        return f"too many requests (HTTP 429). Wait a few minutes, {_LOG_IN} for a higher limit"
    if status in (401, 403, 404):
        return f"not found, or private (HTTP {status}). Check the name, {_LOG_IN} if it is private"
    return f"{first_line(error)}. Check the connection"
