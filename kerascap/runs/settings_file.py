"""Settings as a JSON file: what a run saves, and what --config reads."""

import difflib
import json
from collections import Counter
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, get_type_hints

from kerascap._support.parts import DECODERS, METHODS, REWARDS
from kerascap._support.registry import check_trusted, trust
from kerascap._support.storage import write_text
from kerascap.data.source import DEMO, DataSource
from kerascap.encoders import encoder_name, find_preset
from kerascap.encoders.presets import FLOAT32
from kerascap.errors import InputError
from kerascap.formats.model_folder import FOREIGN
from kerascap.formats.versions import FORMAT_VERSION, check_version, stamped
from kerascap.runs.choices import as_type, flag, parse_reward
from kerascap.runs.settings import PARTS, Settings

_DATA_FIELDS = tuple(field.name for field in fields(DataSource))
_TYPES = get_type_hints(Settings) | get_type_hints(DataSource)
_TYPES |= {"encoder": str | None, "decoder": str | None, "method": str, "reward": str}
# These say where things are, not what is learnt; the data itself is compared by its digests.
_MAY_CHANGE = {"data", "images", "features", "strict", "encoder_weights", "objects", "strategy"}
_MAY_MOVE = ("objects", "unlabelled")
_IMPLIED = (
    *("encoder", "encoder_weights", "normalization", "tokenizer", "max_length"),
    *("batch_size", "rl_epochs", "rl_learning_rate"),
)
_BEFORE_THEIR_KEYS = {
    "label_smoothing": 0.0,
    "block_repeats": False,
    "encoder_precision": FLOAT32,
    "choose_search": False,
}
_DEPENDANTS = {
    "method": ("baseline", "value_epochs", "method_options"),
    "encoder": ("normalization", "encoder_weights", "encoder_precision"),
    "decoder": (
        *("decoder_options", "epochs", "learning_rate", "grid", "label_smoothing"),
        *("image_rate_share", "replay_weight", "precision"),
    ),
    "init": ("decoder_options", "image_rate_share", "replay_weight"),
    "reward": ("kl_weight",),
}


def flat(settings: Settings) -> dict[str, Any]:
    """One key a flag, the data's among them, and each part by its name."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    del values["data"]
    if not isinstance(settings.reward, str):
        terms = [(REWARDS.name_of(term), weight) for term, weight in parse_reward(settings.reward)]
        counts = Counter(name for name, _ in terms)
        values["reward"] = ",".join(
            # Two lambdas, or two objects of a class, have one name.
            name + f" {n}" * (counts[name] > 1) + f"={weight!r}" * (weight != 1)
            for n, (name, weight) in enumerate(terms, 1)
        )
    values["decoder"] = settings.decoder and DECODERS.name_of(settings.decoder)
    if not isinstance(settings.encoder, str | None):
        values["encoder"] = encoder_name(settings.encoder)
    values["method"] = METHODS.name_of(settings.method)
    return asdict(settings.data) | values


def changed(settings: Settings, changes: dict[str, Any]) -> Settings:
    """`settings` with the flags in `changes`. What was resolved for a replaced choice is unset."""
    old, new = flat(settings), dict(changes)
    for name, dependants in _DEPENDANTS.items():
        if changes.get(name, old[name]) != old[name]:
            new = {dependant: flat(Settings())[dependant] for dependant in dependants} | new
    if "beam" in changes:
        new = {"choose_search": None} | new
    if old["decoder"] and changes.get("decoder", old["decoder"]) != old["decoder"]:
        new = _without_implied(old, changes["decoder"]) | new
    method = changes.get("method", old["method"])
    kept = old["rl_epochs"] is not None and method != old["method"]
    if kept and _reinforces(method) != _reinforces(old["method"]):
        new = {"rl_epochs": None} | new
    if (
        old["grid"]
        and "grid" not in new
        and new.get("encoder") not in (None, FOREIGN, old["encoder"])
    ):
        new["grid"] = min(old["grid"], find_preset(new["encoder"], new["encoder_weights"]).side)
    source = {name: new.pop(name) for name in _DATA_FIELDS if name in new}
    return replace(settings, data=replace(settings.data, **source), **new)


def _without_implied(old: dict[str, Any], decoder: Any) -> dict[str, Any]:
    """A decoder on another kind of base model takes its encoder, tokenizer and rates with it."""
    from kerascap.features.base_model import BaseModel, base_model_class
    from kerascap.layers.decoder import find_decoder

    base = base_model_class(find_decoder(decoder)) if decoder else BaseModel
    same_kind = (old["tokenizer"] or BaseModel.tokenizers[0]) in base.tokenizers
    return {} if same_kind else dict.fromkeys(_IMPLIED)


def _reinforces(method: Any) -> bool:
    from kerascap.training.methods import find_method, reinforces

    return reinforces(find_method(method))


def tuned_for(data: str) -> dict[str, Any]:
    """The settings file that comes with a built-in set. Its RL is short: see docs/training.md."""
    return read_flags(Path(__file__).with_name("demo.json")) if data == DEMO else {}


def for_other_data(flags: dict[str, Any], data: str | None) -> dict[str, Any]:
    """A file's `flags`, less those about its own data if it names other data than `data`."""
    if (
        data is None
        or DataSource(flags.get("data", data)).absolute() == DataSource(data).absolute()
    ):
        return flags
    own = {*_DATA_FIELDS, *_MAY_MOVE, "max_length", "block_repeats", "encoder_precision"}
    own |= {"image_rate_share", "replay_weight"}
    if flags.get("replay_weight"):  # the recipe for a few photos
        own |= {"batch_size", "epochs", "rl_epochs", "min_count"}
    if tuned := tuned_for(flags["data"]):
        own |= {"encoder", "normalization", "decoder_options", "epochs", "rl_epochs"}
        own |= {name for name in tuned.keys() - {"decoder"} if flags.get(name) == tuned[name]}
    return {name: value for name, value in flags.items() if name not in own}


def write_settings(path: Path, settings: Settings) -> None:
    values = stamped(flat(settings), writer=False)
    write_text(path, json.dumps(values, indent=2) + "\n")


def read_settings(path: Path) -> Settings:
    """A key that the file leaves out keeps its default."""
    return changed(Settings(), read_flags(path))


def trust_parts(flags: dict[str, Any]) -> None:
    """The user has named these, so a stored file may name them too."""
    for kind, name in _part_names(flags):
        trust(name, kind)


def saved_settings(path: Path, trust_code: bool) -> Settings:
    """A run's, to go on with. The run may be anyone's, and so may the code that it names."""
    flags = read_flags(path)
    for kind, name in _part_names(flags):
        check_trusted(name, kind, path, trust_code)
    return changed(Settings(), flags)


def _part_names(flags: dict[str, Any]) -> list[tuple[str, str]]:
    terms = parse_reward(flags["reward"]) if flags.get("reward") else []
    others = [(kind, flags[kind]) for kind in PARTS if kind != "reward" and flags.get(kind)]
    return others + [("reward", term) for term, _ in terms]


def read_flags(path: Path) -> dict[str, Any]:
    """The keys that the file has, checked."""
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a JSON settings file: {error}. JSON has no comments, and no comma "
            "before a closing bracket."
        ) from error
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold one JSON object, like a run's settings.json.")
    if "format_version" in values and "rl_learning_rate" in values:
        values = _BEFORE_THEIR_KEYS | values
    if values.get("init") == "flickr8k-small" and (
        values.get("decoder") == "policy" or values.get("grid") == 0
    ):
        values["init"] = "flickr8k-policy"  # which that name meant in such a file of format 1
    version = values.pop("format_version", FORMAT_VERSION)
    if type(version) not in (int, float) or not version >= 1:
        raise InputError(f"{path}: format_version must be a whole number, not {version!r}.")
    check_version(version, path)
    try:
        flags = {name: _checked(name, value) for name, value in values.items()}
        changed(Settings(), flags)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return flags


def _checked(name: str, value: Any) -> Any:
    if name not in _TYPES:
        near = difflib.get_close_matches(name, _TYPES, 1)
        raise InputError(f"there is no setting {name!r}." + "".join(f" Is it {n}?" for n in near))
    return as_type(name, value, _TYPES[name])


def resumed(saved: Settings, asked: Settings) -> Settings:
    """`asked`, with all that it leaves open as the run had it; an InputError if the two differ."""
    before = flat(saved)
    free = _MAY_CHANGE | ({"unlabelled"} if saved.unlabelled else set())
    differences = [
        f"{flag(name)} was {before[name]}, and is now {value}"
        for name, value in flat(asked).items()
        if name not in free and value not in (None, {}, before[name])
    ]
    if differences:
        raise InputError(
            f"This run cannot be resumed with other settings: {'; '.join(differences)}. "
            "Keep to them, or give another --out."
        )
    # A part that was given as an object may have no name to be imported by.
    parts = {name: part for name in PARTS if (part := getattr(asked, name)) is not None}
    moved = {name: getattr(asked, name) for name in ("data", "encoder_weights", "strategy")}
    moved |= {name: getattr(asked, name) or getattr(saved, name) for name in _MAY_MOVE}
    return replace(saved, **parts, **moved)
