"""Finding an encoder's weights, by download or in a folder, and saying which weights they are."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch

from kerascap._support.console import console, say
from kerascap._support.storage import cache_folder
from kerascap.encoders.presets import REVISION_DIGITS, Checkpoint, find_preset
from kerascap.errors import InputError


def encoder_revision(name: str, weights: Path | None = None) -> str:
    """Identifies the weights that load_encoder would use, without TensorFlow or the network."""
    preset = find_preset(name)
    if weights is None or preset.checkpoint is None:
        return preset.revision
    file = _local_file(name, preset.checkpoint, Path(weights))
    try:
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, preset.checkpoint.algorithm)
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}).") from error
    return digest.hexdigest()[:REVISION_DIGITS]


def weights_file(name: str, weights: Path | None = None) -> Path | None:
    """The encoder's weights: the file in the folder `weights`, or else the published one."""
    checkpoint = find_preset(name).checkpoint
    if checkpoint is None:
        return None
    if weights is not None:
        return _local_file(name, checkpoint, Path(weights))
    try:
        return _from_hub(name, checkpoint) if checkpoint.commit else _from_url(name, checkpoint)
    except Exception as error:  # the two clients' errors have no closer base in common
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Could not download the weights of {name} ({cause}). Check the connection, or put "
            f"{checkpoint.url} in a folder and name that with --encoder-weights."
        ) from error


def _local_file(name: str, checkpoint: Checkpoint, folder: Path) -> Path:
    if folder.is_file():
        return folder
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder (given as --encoder-weights).")
    if (folder / checkpoint.file).is_file():
        return folder / checkpoint.file
    suffix = Path(checkpoint.file).suffix
    found = sorted(file for file in folder.glob(f"[!.]*{suffix}") if file.is_file())
    if len(found) > 1:
        raise InputError(
            f"{folder}: holds several weights files ({', '.join(file.name for file in found)}). "
            f"Give --encoder-weights the one for {name}."
        )
    if not found:
        raise InputError(f"{folder}: holds no {suffix} file. For {name}, add {checkpoint.url}.")
    return found[0]


def _from_hub(name: str, checkpoint: Checkpoint) -> Path:
    import huggingface_hub as hub

    where = checkpoint.origin, checkpoint.file
    if isinstance(cached := hub.try_to_load_from_cache(*where, revision=checkpoint.commit), str):
        return Path(cached)
    with _downloading(name, hub.logging.get_logger()):
        return Path(hub.hf_hub_download(*where, revision=checkpoint.commit))


def _from_url(name: str, checkpoint: Checkpoint) -> Path:
    file = cache_folder() / "weights" / checkpoint.file
    if not file.is_file():  # pooch puts it there only once its checksum is right
        checksum = f"{checkpoint.algorithm}:{checkpoint.checksum}"
        with _downloading(name, pooch.get_logger()):
            pooch.retrieve(
                checkpoint.url, checksum, file.name, file.parent, progressbar=console.is_terminal
            )
    return file


@contextmanager
def _downloading(name: str, client: logging.Logger) -> Iterator[None]:
    """Say one line in place of the client's notes on tokens and retries."""
    say(f"Downloading the weights of {name}")
    level = client.level
    client.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        client.setLevel(level)
