"""An encoder's files: finding them, by download or on disk, and saying which weights they hold."""

import fnmatch
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kerascap._support.console import warn
from kerascap._support.downloads import HUB_NAME, fetch
from kerascap.data.digests import remembered_checksum
from kerascap.errors import InputError, first_line

REVISION_DIGITS = 16
CONFIG = "config.json"
KERAS_CONVERTER = "image_converter.json"
TRANSFORMERS_PROCESSOR = "preprocessor_config.json"
_CONFIGS = [CONFIG, KERAS_CONVERTER, TRANSFORMERS_PROCESSOR]
# For each format, its single file and its shards. keras-hub numbers those from 0.
_KERAS_WEIGHTS = ("model.weights.h5", "model.weights.json", "model_*.weights.h5")
_TORCH_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "model-*.safetensors")
_COPY = "give a copy of the repository"


@dataclass(frozen=True)
class Checkpoint:
    """With a `checksum`, one published weights file. Without, a model's whole folder, in the
    format of keras-hub, transformers or timm. Nothing is fetched until it is needed.

    Attributes:
        origin: hf://OWNER/MODEL[@COMMIT], the URL under which `file` lies, or a folder.
        beside: other files that must lie with the weights.
        copy: what --encoder-weights names, which stands in for the origin.
    """

    origin: str
    checksum: str | None = None
    algorithm: str = "sha256"
    file: str = _TORCH_WEIGHTS[0]
    beside: tuple[str, ...] = ()
    megabytes: int | None = None
    copy: Path | None = None

    def __str__(self) -> str:
        return str(self.copy or self.origin)

    @property
    def url(self) -> str:
        """Of the published weights file."""
        if name := HUB_NAME.fullmatch(self.origin):
            repository, commit = name["repository"], name["revision"]
            return f"https://huggingface.co/{repository}/resolve/{commit}/{self.file}"
        return f"{self.origin}/{self.file}"

    @property
    def is_remote(self) -> bool:
        return not self.copy and "://" in self.origin

    @property
    def at_commit(self) -> str:
        """hf://OWNER/MODEL@COMMIT. The client names a snapshot's folder after its commit."""
        return f"{self.origin.partition('@')[0]}@{self.folder.name}"

    @cached_property
    def folder(self) -> Path:
        """The model's folder, which has its config files but may not have its weights yet."""
        if self.is_remote:
            return fetch(self.origin, _CONFIGS, _has_configs, f"the config files of {self}", _COPY)
        folder = self.copy or Path(self.origin)
        if self.copy and folder.is_file():
            return folder.parent
        if folder.is_dir():
            return folder
        if self.copy:
            raise InputError(f"{folder}: no such folder (given as --encoder-weights).")
        raise InputError(
            f"{folder}: no such folder. If the encoder has moved, give its folder with "
            "--encoder-weights."
        )

    def read(self, file: str) -> dict[str, Any]:
        """One of its JSON files, which is empty if absent."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{path}: cannot be read ({first_line(error)}).") from error

    @property
    def configs(self) -> bytes:
        """All that decides its features but the weights, however the files are indented."""
        return json.dumps([self.read(file) for file in _CONFIGS], sort_keys=True).encode()

    def revision(self) -> str:
        """The start of a checksum: of the one file, or of the folder's weights and configs."""
        if not self.checksum:
            self.locate(self.origin)
            return self._revision_of(map(remembered_checksum, self._weights_files()))
        found = self.copy and remembered_checksum(self._copied_file(), self.algorithm)
        return (found or self.checksum)[:REVISION_DIGITS]

    def listed_revision(self, checksums: dict[str, str]) -> str:
        """As `revision`, from the hub's list of each large file's SHA-256."""
        single, _, shards = self._patterns
        names = sorted(fnmatch.filter(checksums, shards)) or [single]
        return self._revision_of(checksums.get(name, "") for name in names)

    def locate(self, name: str) -> Path:
        """The one file, or the folder with its weights in it. `name` is for messages."""
        if self.checksum:
            return self._copied_file() if self.copy else self._published_file(name)
        if self.is_remote:
            patterns = [*self._patterns, *self.beside]
            fetch(self.at_commit, patterns, self._is_whole, f"the weights of {name}", _COPY)
        if not self._weights_files():
            raise InputError(
                f"{self}: holds no {self._patterns[0]}, nor all of its shards. "
                "Weights in other formats are not read."
            )
        return self.folder

    def _revision_of(self, checksums: Iterable[str]) -> str:
        content = self.configs + "".join(checksums).encode()
        return hashlib.sha256(content).hexdigest()[:REVISION_DIGITS]

    def _published_file(self, name: str) -> Path:
        size = f" ({self.origin.partition('@')[0]}, {self.megabytes} MB)" if self.megabytes else ""
        what, files = f"the weights of {name}{size}", [self.file, *self.beside]
        way_out = f"put {self._wanted} in a folder and name that"
        for again in (False, True):
            file = fetch(self.origin, files, self._is_whole, what, way_out, again) / self.file
            if remembered_checksum(file, self.algorithm) == self.checksum:
                return file
            warn(f"{file} does not match its published checksum.")
            with suppress(OSError):
                file.unlink()  # or the client would keep its link to the wrong content
        raise InputError(
            f"The download of {what} does not match its published checksum. A proxy or a mirror "
            f"may be changing it: {way_out} with --encoder-weights."
        )

    def _copied_file(self) -> Path:
        assert self.copy is not None
        suffix = Path(self.file).suffix
        given = [file for file in (self.copy, self.folder / self.file) if file.is_file()][:1]
        found = given or sorted(f for f in self.folder.glob(f"[!.]*{suffix}") if f.is_file())
        if len(found) > 1:
            raise InputError(
                f"{self}: holds several weights files ({', '.join(f.name for f in found)}). "
                "Give --encoder-weights the right one."
            )
        missing = [other for other in self.beside if not (self.folder / other).is_file()]
        if missing or not found:
            lack = missing[0] if found else f"{suffix} file"
            raise InputError(f"{self.folder}: holds no {lack}. It needs {self._wanted}.")
        return found[0]

    @property
    def _wanted(self) -> str:
        others = " and ".join(self.beside)
        return f"{self.url} with that repository's {others}" if others else self.url

    @property
    def _patterns(self) -> tuple[str, str, str]:
        return _KERAS_WEIGHTS if "registered_name" in self.read(CONFIG) else _TORCH_WEIGHTS

    def _is_whole(self, folder: Path) -> bool:
        weights = (folder / self.file).is_file() if self.checksum else self._weights_files()
        return bool(weights) and all((folder / other).is_file() for other in self.beside)

    def _weights_files(self) -> list[Path]:
        """None, unless all are there."""
        single, index, _ = self._patterns
        names = set()
        for shards in self.read(index).get("weight_map", {"": single}).values():
            names |= {shards} if isinstance(shards, str) else set(shards)
        files = [self.folder / name for name in sorted(names)]
        return files if all(file.is_file() for file in files) else []


def _has_configs(folder: Path) -> bool:
    """Another program may have fetched config.json alone. Only timm's holds the preprocessing."""
    config = Checkpoint(str(folder)).read(CONFIG)
    beside = any((folder / file).is_file() for file in _CONFIGS[1:])
    return bool(config) and (beside or "architecture" in config)
