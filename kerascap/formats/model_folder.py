"""The model folder: finding one, and reading its description. Nothing here imports TensorFlow.

A folder holds model.json, vocab.txt and one safetensors file a network. None of them holds code.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from kerascap._support.paths import user_path
from kerascap._support.version import __version__
from kerascap.errors import InputError
from kerascap.formats.search import Search

FORMAT_VERSION = 1
DESCRIPTION, VOCABULARY = "model.json", "vocab.txt"
RUN_STATE = "run.json"
NORMALIZATIONS = ("standard", "unit")
DEFAULT_MODEL, POOLED_MODEL = "flickr8k-small", "flickr8k-policy"


@dataclass(frozen=True)
class EncoderSpec:
    """Which features a decoder reads. `revision` identifies the encoder's weights."""

    name: str
    revision: str
    grid: int = 0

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
    """

    decoder: str
    networks: dict[str, dict[str, Any]]
    encoder: EncoderSpec
    tokenizer: str
    search: Search
    lookahead_weight: float | None = None
    checksums: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        """Write model.json, with the checksums of the files already in `folder`."""
        fields = {"format_version": FORMAT_VERSION, "written_by": f"kerascap {__version__}"}
        checksums = {file.name: _checksum(file) for file in sorted(folder.iterdir())}
        text = json.dumps(fields | asdict(self) | {"checksums": checksums}, indent=2)
        (folder / DESCRIPTION).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Description":
        """Read model.json, and see that the folder's other files are whole."""
        fields = read_versioned(folder / DESCRIPTION, FORMAT_VERSION)
        try:
            fields.pop("written_by", None)
            fields.update(
                encoder=EncoderSpec(**fields["encoder"]), search=Search(**fields["search"])
            )
            description = cls(**fields)
            names = [VOCABULARY, *(f"{name}.safetensors" for name in description.networks)]
            expected = {name: description.checksums[name] for name in names}
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(folder / DESCRIPTION, f"{type(error).__name__}: {error}") from error
        for name, checksum in expected.items():
            if not (folder / name).is_file():
                raise damaged(folder, f"{name} is missing")
            if _checksum(folder / name) != checksum:
                raise damaged(folder, f"{name} is not as it was saved")
        return description


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Copy it again from where it came.")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    return parse_versioned(path.read_bytes(), path, newest)


def parse_versioned(content: bytes, path: Path, newest: int) -> dict[str, Any]:
    """A JSON object that kerascap wrote, less its `format_version`, which must not be newer."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not JSON: {error}") from error
    version = fields.pop("format_version", None) if isinstance(fields, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no format_version")
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, from a newer kerascap; "
            f"{__version__} reads up to {newest}. Upgrade kerascap."
        )
    return fields


def shipped_models() -> dict[str, Path]:
    root = Path(str(resources.files("kerascap_models")))
    return {file.parent.name: file.parent for file in sorted(root.glob(f"*/{DESCRIPTION}"))}


def find_model(model: str | Path) -> Path:
    """The model folder that MODEL means: itself, a run's best checkpoint, or a shipped model."""
    path = user_path(model)
    if (path / DESCRIPTION).is_file():
        return path
    if (path / RUN_STATE).is_file():
        best = read_versioned(path / RUN_STATE, FORMAT_VERSION).get("files", {}).get("best")
        if not best:
            raise InputError(f"The run {path} has no checkpoint yet. Continue it with --resume.")
        if not (path / best / DESCRIPTION).is_file():
            raise damaged(path, f"{best}/{DESCRIPTION} is missing")
        return path / best
    shipped = shipped_models()
    if str(model) in shipped:
        return shipped[str(model)]
    cause = f"it has no {DESCRIPTION}" if path.exists() else "it does not exist"
    if path.exists() and (path.suffix == ".tflite" or any(path.glob("*/saved_model.pb"))):
        cause = "it is an export, which only `caption` and `evaluate` take"
    names = f", or one of: {', '.join(shipped)}" if shipped else ""
    raise InputError(f"{model} is not a model: {cause}. Give a model folder or a run{names}.")


def _checksum(file: Path) -> str:
    content = file.read_bytes()
    if file.name == VOCABULARY:  # git on Windows changes its line ends
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()
