"""A model's folder, on disk or on Hugging Face: a keras-hub preset, or transformers' or timm's."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kerascap.encoders.checkpoints import REVISION_DIGITS, checksum_of, downloading, first_line
from kerascap.errors import InputError

HUB_NAME = re.compile(r"hf://(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[\w./-]+))?")
CONFIG = "config.json"
KERAS_CONVERTER = "image_converter.json"
TRANSFORMERS_PROCESSOR = "preprocessor_config.json"
_SETTINGS = [CONFIG, KERAS_CONVERTER, TRANSFORMERS_PROCESSOR]
# For each format, its single file and its shards. keras-hub numbers those from 0.
_KERAS_WEIGHTS = ("model.weights.h5", "model.weights.json", "model_*.weights.h5")
_TORCH_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "model-*.safetensors")


@dataclass(frozen=True)
class Snapshot:
    """It answers as a Checkpoint does. Weights from a `repository` are fetched when first needed.

    `origin` is what the user called it, and `beside` names other files to fetch with the weights.
    """

    origin: str
    folder: Path
    repository: str | None = None
    beside: tuple[str, ...] = ()

    @classmethod
    def open(cls, name: str, weights: Path | None = None) -> Self:
        """`name` is hf://OWNER/MODEL or a folder. The folder `weights` stands in for either."""
        if weights is None and (hub := HUB_NAME.fullmatch(name)):
            folder = _fetch(name, hub["repository"], hub["revision"], _SETTINGS, _has_settings)
            return cls(name, folder, hub["repository"])
        folder = weights or Path(name)
        if weights is not None and weights.is_file():
            folder = weights.parent
        if not folder.is_dir():
            way_out = "If the encoder has moved, give its folder with --encoder-weights"
            raise InputError(
                f"{folder}: no such folder{' (given as --encoder-weights)' if weights else ''}."
                + ("" if weights else f" {way_out}.")
            )
        return cls(str(folder), folder)

    def read(self, file: str) -> dict[str, Any]:
        """One of its JSON files, which is empty if absent."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{path}: cannot be read ({first_line(error)}).") from error

    @property
    def settings(self) -> bytes:
        """All that decides its features but the weights, however the files are indented."""
        return json.dumps([self.read(file) for file in _SETTINGS], sort_keys=True).encode()

    def revision(self, weights: Path | None = None) -> str:
        """A checksum of its weights and settings, wherever they are kept."""
        self.locate(self.origin)
        checksums = "".join(map(checksum_of, self._weights_files())).encode()
        return hashlib.sha256(self.settings + checksums).hexdigest()[:REVISION_DIGITS]

    def locate(self, name: str, weights: Path | None = None) -> Path:
        """Its folder, with the weights in it."""
        if self.repository:  # the client names a snapshot's folder after its commit
            patterns = [*self._patterns, *self.beside]
            _fetch(name, self.repository, self.folder.name, patterns, lambda _: self._is_whole())
        if not self._weights_files():
            raise InputError(
                f"{self.origin}: holds no {self._patterns[0]}, nor all of its shards. "
                "Weights in other formats are not read."
            )
        return self.folder

    @property
    def _patterns(self) -> tuple[str, str, str]:
        return _KERAS_WEIGHTS if "registered_name" in self.read(CONFIG) else _TORCH_WEIGHTS

    def _is_whole(self) -> bool:
        return bool(self._weights_files()) and all((self.folder / f).is_file() for f in self.beside)

    def _weights_files(self) -> list[Path]:
        """None, unless all are there."""
        single, index, _ = self._patterns
        names = set()
        for shards in self.read(index).get("weight_map", {"": single}).values():
            names |= {shards} if isinstance(shards, str) else set(shards)
        files = [self.folder / name for name in sorted(names)]
        return files if all(file.is_file() for file in files) else []


def _has_settings(folder: Path) -> bool:
    """Another program may have fetched config.json alone. Only timm's holds the preprocessing."""
    config = Snapshot(str(folder), folder).read(CONFIG)
    beside = any((folder / file).is_file() for file in _SETTINGS[1:])
    return bool(config) and (beside or "architecture" in config)


def _fetch(
    name: str,
    repository: str,
    revision: str | None,
    patterns: list[str],
    is_complete: Callable[[Path], bool],
) -> Path:
    """The snapshot's folder in Hugging Face's cache. A complete one needs no network."""
    import huggingface_hub as hub

    with suppress(ValueError):  # a malformed name, which the download reports
        config = hub.try_to_load_from_cache(repository, CONFIG, revision=revision)
        if isinstance(config, str) and is_complete(Path(config).parent):
            return Path(config).parent
    what = f"the {'settings' if CONFIG in patterns else 'weights'} of {name}"
    try:
        with downloading(what, hub.logging.get_logger()), hub.utils.disable_progress_bars():
            return Path(
                hub.snapshot_download(repository, revision=revision, allow_patterns=patterns)
            )
    except Exception as error:  # the client's errors have no closer base in common
        raise InputError(
            f"Could not download {what}: {first_line(error)}. Check the name and the connection, "
            "or give a copy of the repository with --encoder-weights."
        ) from error
