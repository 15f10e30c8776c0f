"""Published weights files: finding one, by download or in a folder, and saying which it is."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pooch

from kerascap._support.console import console, say
from kerascap._support.storage import cache_folder
from kerascap.errors import InputError

REVISION_DIGITS = 16


@dataclass(frozen=True)
class Checkpoint:
    """A published weights file: in a Hugging Face repository at a commit, or under a URL.

    `beside` names the repository's other files that must lie in its folder.
    """

    origin: str
    commit: str | None
    checksum: str
    algorithm: str = "sha256"
    file: str = "model.safetensors"
    beside: tuple[str, ...] = ()
    megabytes: int | None = None

    @property
    def url(self) -> str:
        if self.commit is None:
            return f"{self.origin}/{self.file}"
        return f"https://huggingface.co/{self.origin}/resolve/{self.commit}/{self.file}"

    def revision(self, weights: Path | None = None) -> str:
        """The start of the checksum of the published file, or of the one in `weights`."""
        if weights is None:
            return self.checksum[:REVISION_DIGITS]
        return checksum_of(self._in_folder(weights), self.algorithm)[:REVISION_DIGITS]

    def locate(self, name: str, weights: Path | None = None) -> Path:
        """The file in the folder `weights`, or else the published one. `name` is for messages."""
        if weights is not None:
            return self._in_folder(weights)
        name += f" ({self.origin}, {self.megabytes} MB)" if self.megabytes else ""
        try:
            return self._from_hub(name) if self.commit else self._from_url(name)
        except Exception as error:  # the two clients' errors have no closer base in common
            raise InputError(
                f"Could not download the weights of {name}: {first_line(error)}. Check the "
                f"connection, or put {self._wanted} in a folder and name that with "
                "--encoder-weights."
            ) from error

    @property
    def _wanted(self) -> str:
        others = " and ".join(self.beside)
        return f"{self.url} with that repository's {others}" if others else self.url

    def _in_folder(self, folder: Path) -> Path:
        file = folder if folder.is_file() else self._only_file(folder)
        for other in self.beside:
            if not file.with_name(other).is_file():
                raise InputError(f"{file.parent}: holds no {other}. It needs {self._wanted}.")
        return file

    def _only_file(self, folder: Path) -> Path:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder (given as --encoder-weights).")
        if (folder / self.file).is_file():
            return folder / self.file
        suffix = Path(self.file).suffix
        found = sorted(file for file in folder.glob(f"[!.]*{suffix}") if file.is_file())
        if len(found) > 1:
            raise InputError(
                f"{folder}: holds several weights files ({', '.join(f.name for f in found)}). "
                "Give --encoder-weights the right one."
            )
        if not found:
            raise InputError(f"{folder}: holds no {suffix} file. Add {self._wanted}.")
        return found[0]

    def _from_hub(self, name: str) -> Path:
        import huggingface_hub as hub

        files = (*self.beside, self.file)
        found = [hub.try_to_load_from_cache(self.origin, f, revision=self.commit) for f in files]
        if not all(isinstance(path, str) for path in found):
            with downloading(f"the weights of {name}", hub.logging.get_logger()):
                found = [hub.hf_hub_download(self.origin, f, revision=self.commit) for f in files]
        return Path(str(found[-1]))

    def _from_url(self, name: str) -> Path:
        file = cache_folder() / "weights" / self.file
        if not file.is_file():  # pooch puts it there only once its checksum is right
            checksum = f"{self.algorithm}:{self.checksum}"
            with downloading(f"the weights of {name}", pooch.get_logger()):
                pooch.retrieve(
                    self.url, checksum, file.name, file.parent, progressbar=console.is_terminal
                )
        return file


def checksum_of(file: Path, algorithm: str = "sha256") -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, algorithm).hexdigest()
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}).") from error


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit inside one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__


@contextmanager
def downloading(what: str, client: logging.Logger) -> Iterator[None]:
    """Say one line in place of the client's notes on tokens and retries."""
    say(f"Downloading {what}")
    level = client.level
    client.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        client.setLevel(level)
