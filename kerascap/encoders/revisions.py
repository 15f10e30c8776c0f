"""Which weights an encoder has, and a name under which it keeps them."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kerascap._support.downloads import HUB_NAME, history
from kerascap.encoders.checkpoints import Checkpoint
from kerascap.encoders.lookup import UNSCALED, find_preset, is_code, is_ours, weights_file
from kerascap.encoders.preprocessing import lacks_scaling
from kerascap.encoders.presets import BUILT_IN, PRESETS
from kerascap.errors import InputError
from kerascap.formats.model_folder import EncoderSpec


def encoder_revision(name: Any, weights: Path | None = None) -> str:
    """Identifies the weights that load_encoder would use.

    A built-in encoder needs neither TensorFlow nor the network for it. A repository is fetched
    once, and a user's network without a checkpoint is built.
    """
    preset = find_preset(name, weights)
    if preset.checkpoint and not preset.checkpoint.checksum:
        weights_file(name, weights)  # which refuses a folder that cannot be used
    if preset.checkpoint or is_ours(preset):
        return preset.revision
    from kerascap.encoders.encoder import load_encoder

    return load_encoder(name, weights).revision


def pinned(name: str, weights: Path | None = None, grid: int = 0) -> EncoderSpec:
    """What a new model stores: a repository gets its commit, as its owner may push another."""
    if HUB_NAME.fullmatch(name) and not weights:
        name = Checkpoint(name).at_commit
    return EncoderSpec(name, encoder_revision(name, weights), grid)


def reopened(spec: EncoderSpec, weights: Path | None = None) -> EncoderSpec:
    """A stored model's encoder, under a name that gives the features that it was trained on.

    Version 0.1.0 stored repositories without a commit, and took presets that lack their scaling.
    """
    name = spec.name
    with suppress(InputError):  # it is reported if the encoder turns out to be needed
        hub = HUB_NAME.fullmatch(name)
        if hub and not weights and not re.fullmatch("[0-9a-f]{40}", hub["revision"] or ""):
            name = _commit_with(Checkpoint(name), spec.revision) or name
        if not (spec.foreign or is_code(name) or name.endswith(UNSCALED)):
            name += UNSCALED * lacks_scaling(Checkpoint(name, copy=weights))
    return replace(spec, name=name)


def _commit_with(newest: Checkpoint, revision: str) -> str | None:
    """The client's cache is searched first. No weights are downloaded for the search."""
    repository = newest.origin.partition("@")[0]
    for folder in newest.folder.parent.iterdir():
        with suppress(InputError):
            if Checkpoint(str(folder)).revision() == revision:
                return f"{repository}@{folder.name}"
    for commit, checksums in history(newest.origin):
        if Checkpoint(f"{repository}@{commit}").listed_revision(checksums) == revision:
            return f"{repository}@{commit}"
    return None


def features_key(name: str, weights: Path | None = None, grid: int = 0) -> str:
    """A name that changes whenever the encoder's features do, and that every file system takes."""
    preset = find_preset(name, weights)
    if preset.checkpoint and not preset.checkpoint.checksum:  # the same wherever its folder is
        return f"backbone-{encoder_revision(name, weights)}"
    label = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[-60:]
    if not is_ours(preset):  # a user's code can change while its weights do not
        from kerascap.encoders.encoder import load_encoder
        from kerascap.encoders.fingerprints import fingerprint

        encoder = load_encoder(name, weights, grid)
        return f"{label}-{encoder.revision}-{fingerprint(encoder)}"
    if name in BUILT_IN and PRESETS[name] is BUILT_IN[name]:
        return f"{label}-{preset.revision}"
    scaling = ascii((preset.network, preset.size, preset.mean, preset.std)).encode()
    return f"{label}-{preset.revision}-{hashlib.sha256(scaling).hexdigest()[:8]}"
