"""The model folder: finding one, and reading its description. Nothing here imports TensorFlow.

A folder holds model.json, vocab.txt and one safetensors file a network. None of them holds code,
but model.json may name a user's decoder by its import path. A pretrained decoder's folder has only
its adapter: the vocabulary and the frozen weights come with its encoder.
"""

import hashlib
import json
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, Self

from kerascap._support.caching import cached
from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap._support.registry import check_trusted
from kerascap.errors import InputError
from kerascap.formats.calibration import Calibration
from kerascap.formats.domain import Domain
from kerascap.formats.hub import HUB, download, is_on_hub
from kerascap.formats.manifest import is_export
from kerascap.formats.search import Search
from kerascap.formats.versions import damaged, read_as, read_stamped, stamped

DESCRIPTION, VOCABULARY, DOMAIN = "model.json", "vocab.txt", "domain.safetensors"
FILES = (DESCRIPTION, VOCABULARY, DOMAIN, "decoder.safetensors", "value.safetensors")
RUN_STATE, RUN_SETTINGS = "run.json", "settings.json"
FOREIGN = "precomputed"  # in an encoder's place: features that we cannot compute from a photo
KERAS_SUFFIX, _WITHIN_KERAS = ".keras", "kerascap"
NORMALIZATIONS = ("standard", "unit")
DEFAULT_MODEL = "general"


@dataclass(frozen=True)
class EncoderSpec:
    """Which features a decoder reads. `revision` identifies the encoder's weights."""

    name: str
    revision: str
    grid: int = 0

    @property
    def foreign(self) -> bool:
        return self.name == FOREIGN

    def check_reads_photos(self) -> None:
        if self.foreign:
            raise InputError(
                "This model cannot read photos: it was trained on precomputed features from an "
                "encoder that kerascap does not have. Give it such features, with --features or "
                "`describe_features`; or train again with the --encoder that made them."
            )

    def check_revision(self, found: str) -> None:
        if found != self.revision:
            raise InputError(
                f"This model was trained on other {self.name} weights (revision {self.revision}, "
                f"not {found}). Give their folder with --encoder-weights."
            )


@dataclass(frozen=True)
class Description:
    """The contents of model.json.

    Attributes:
        networks: the configuration of `decoder` and, if there is one, of `value`.
        lookahead_weight: the weight that did best on the validation split.
        trained_on: the record of its training photos, which `data/trained_on.py` reads.
    """

    decoder: str
    networks: dict[str, dict[str, Any]]
    encoder: EncoderSpec
    tokenizer: str
    search: Search
    lookahead_weight: float | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    calibration: Calibration | None = None
    trained_on: str | None = None

    def write(self, folder: Path) -> None:
        """Write model.json, with its own checksum and those of the files already in `folder`."""
        checksums = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
        fields = json.loads(json.dumps(stamped(asdict(self) | {"checksums": checksums})))
        fields["checksums"][DESCRIPTION] = _own_checksum(fields)
        (folder / DESCRIPTION).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Description":
        """Read model.json, and see that it and the folder's other files are whole."""
        content = (file := folder / DESCRIPTION).read_bytes()
        description, fields = read_as(cls, content, file), json.loads(content)
        own = fields.get("checksums", {}).pop(DESCRIPTION, None)  # version 0.1.0 stored none
        if own not in (None, _own_checksum(fields)):
            raise damaged(
                file, f'it is not as it was saved; to edit it, delete "{DESCRIPTION}" in it too'
            )
        if "decoder" not in description.networks:
            raise damaged(file, "it has no decoder")
        names = {*fields.get("checksums", ()), *(f"{n}.safetensors" for n in description.networks)}
        for name in sorted(names):
            if not (folder / name).is_file():
                raise damaged(folder, f"{name} is missing")
            if _checksum(folder / name) != description.checksums.get(name):
                raise damaged(folder, f"{name} is not as it was saved")
        return description


@dataclass(frozen=True)
class ModelFolder:
    """A model that has been found, and seen to be whole and safe to open."""

    path: Path
    about: Description

    @classmethod
    def open(cls, model: str | Path, trust_code: bool = False, own_decoder: bool = False) -> Self:
        """With `own_decoder`, the caller has a class that stands in for the one that it names."""
        path = find_model(model)
        about = Description.read(path)
        if not own_decoder:
            check_trusted(about.decoder, "decoder", path / DESCRIPTION, trust_code)
        check_trusted(about.encoder.name, "encoder", path / DESCRIPTION, trust_code)
        return cls(path, about)

    @property
    def domain(self) -> Domain | None:
        return Domain.read(self.path / DOMAIN) if DOMAIN in self.about.checksums else None


def shipped_models() -> dict[str, Path]:
    root = Path(str(resources.files("kerascap_models")))
    return {file.parent.name: file.parent for file in sorted(root.glob(f"*/{DESCRIPTION}"))}


def is_shipped(model: str | Path) -> bool:
    """A shipped model's name never means a folder of that name, which could be anyone's."""
    return isinstance(model, str) and model in shipped_models()


def is_name(model: str | Path) -> bool:
    """Whether MODEL is a shipped model or one on the hub, and so no path."""
    return is_shipped(model) or is_on_hub(model)


def find_model(model: str | Path) -> Path:
    """The model folder that MODEL means: itself, a run's best checkpoint, or a named model's."""
    if is_on_hub(model):
        return _downloaded(str(model))
    path, shipped = user_path(model), shipped_models()
    if is_shipped(model):
        if (path / DESCRIPTION).is_file() or (path / RUN_STATE).is_file():
            warn(f"{model} means the shipped model. For the folder of that name, write ./{model}")
        return shipped[str(model)]
    if (path / DESCRIPTION).is_file():
        return path
    if path.suffix == KERAS_SUFFIX and path.is_file():
        return _unpacked(path)
    if (path / RUN_STATE).is_file():
        best = read_stamped(path / RUN_STATE).get("files", {}).get("best")
        if not best:
            raise InputError(f"The run {path} has no checkpoint yet. Continue it with --resume.")
        if not (path / best / DESCRIPTION).is_file():
            raise damaged(path, f"{best}/{DESCRIPTION} is missing")
        return path / best
    cause = f"it has no {DESCRIPTION}" if path.exists() else "it does not exist"
    if path.exists() and is_export(path):
        cause = "it is an export, which only `caption` and `evaluate` take"
    names = f", or one of: {', '.join(shipped)}" if shipped else ""
    raise InputError(
        f"{model} is not a model: {cause}. Give a model folder, a run, {HUB}OWNER/NAME{names}."
    )


def _downloaded(model: str) -> Path:
    """Only a model folder's own files are fetched, so never a repository's code."""

    def is_sound(folder: Path) -> bool:
        with suppress(InputError, OSError):
            return bool(Description.read(folder))
        return False

    if not ((folder := download(model, FILES, is_sound)) / DESCRIPTION).is_file():
        raise InputError(
            f"{model} is not a kerascap model: it has no {DESCRIPTION}. Give one that "
            "`Captioner.push_to_hub` sent. An image backbone goes with `train --encoder`."
        )
    return folder


def pack_into_keras_file(folder: Path, file: Path) -> None:
    """Add a model folder to a .keras archive, where Keras passes over it."""
    with zipfile.ZipFile(file, "a") as archive:
        for member in sorted(folder.iterdir()):
            archive.write(member, f"{_WITHIN_KERAS}/{member.name}")


def _unpacked(file: Path) -> Path:
    def unpack(folder: Path) -> None:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [n for n in archive.namelist() if n.startswith(f"{_WITHIN_KERAS}/")]
                archive.extractall(folder, members)
        except zipfile.BadZipFile as error:
            raise damaged(file, str(error)) from error
        if not members:
            raise InputError(
                f"{file} holds a Keras model with no vocabulary. Open it with "
                "`keras.saving.load_model`, or save a whole one with `Captioner.save`."
            )

    return cached(f"models/{_checksum(file)[:16]}", unpack) / _WITHIN_KERAS


def _own_checksum(fields: dict[str, Any]) -> str:
    """Of the values, so that indentation and line ends do not count."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _checksum(file: Path) -> str:
    content = file.read_bytes()
    if file.name == VOCABULARY:  # git on Windows changes its line ends
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()
