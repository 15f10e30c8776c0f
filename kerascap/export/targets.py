"""Where an export may go without destroying anything. Nothing here imports TensorFlow."""

from pathlib import Path

from kerascap._support.console import warn
from kerascap._support.storage import check_writable
from kerascap.errors import InputError
from kerascap.formats.manifest import GRAPH, MANIFEST, appended, is_tflite, versions
from kerascap.formats.model_folder import DESCRIPTION, RUN_STATE, VOCABULARY


def check_saved_model_target(base: Path) -> None:
    if base.exists() and not base.is_dir():
        raise InputError(f"--out {base} is a file. Give a folder for the numbered versions.")
    if (base / GRAPH).exists():
        raise InputError(f"--out {base} is one version. Give the folder that holds the versions.")
    if (base / DESCRIPTION).exists() or (base / RUN_STATE).exists():
        raise InputError(f"--out {base} is a model or a run. Give a folder of its own.")
    check_writable(base / "1", "--out")


def warn_of_numbered_base(base: Path) -> None:
    if base.name.isdigit() and not versions(base):
        warn(f"the version goes to {base / '1'}. For {base} itself, give --out {base.parent}.")


def check_tflite_target(path: Path) -> None:
    """Only an earlier export may be replaced."""
    if not is_tflite(path):
        raise InputError(f"--out {path} must be a file whose name ends in .tflite.")
    if path.exists() and path.stat().st_size and appended(path, MANIFEST) is None:
        raise InputError(f"--out {path} exists and is not a kerascap export. Give another name.")
    if (path.parent / DESCRIPTION).exists():
        raise InputError(f"--out {path} is inside a model folder. Give another folder.")
    check_writable(path, "--out")


def check_vocabulary_target(export: Path, vocabulary: bytes) -> None:
    """The vocab.txt beside `export` may be replaced only if an export there holds a copy of it."""
    path = export.with_name(VOCABULARY)
    if not path.exists() or (old := path.read_bytes()) == vocabulary:
        return
    owners = [f for f in export.parent.glob("[!.]*.tflite") if appended(f, VOCABULARY) == old]
    if not owners:
        raise InputError(
            f"{path} belongs to no export in its folder, and this one would replace it. Move it, "
            "or give --out another folder."
        )
    if others := sorted(file.name for file in owners if file != export):
        warn(f"{path} will be {export.name}'s. For {', '.join(others)}, use the copy in the file.")
