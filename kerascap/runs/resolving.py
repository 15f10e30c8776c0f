"""Each choice that the user left open, made from facts that are handed in. Nothing is read here."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter, signature
from typing import Any

from kerascap._support.parts import DECODERS, METHODS, REWARDS, part_defaults
from kerascap.encoders import find_preset
from kerascap.encoders.presets import FLOAT32
from kerascap.errors import InputError
from kerascap.features.base_model import base_model_class
from kerascap.features.provenance import are_regions
from kerascap.formats.model_folder import FOREIGN, Description, EncoderSpec, ModelFolder
from kerascap.formats.search import Search
from kerascap.layers.decoder import Decoder, find_decoder
from kerascap.layers.onednn import BFLOAT16
from kerascap.rewards.making import find_reward, needs_captions, needs_references, reward_defaults
from kerascap.runs.choices import flag, parse_reward
from kerascap.runs.defaults import (
    BFLOAT16_IMAGES,
    CRITIC_EPOCHS,
    DEFAULTS,
    POOLED_DECODER,
    RL_ALONE,
    epochs_for,
)
from kerascap.runs.fine_tuning import Distance, can_replay, fine_tuning, min_count
from kerascap.runs.settings import Settings
from kerascap.text.vocabulary import CASED
from kerascap.training.methods import find_method, reinforces, uses_critic
from kerascap.training.rollouts import PolicyTrainer, check_range

Values = dict[str, Any]
Terms = tuple[tuple[Any, float], ...]  # of a reward: (function, object or class; weight)

_OF_RL = (
    *("method", "reward", "baseline", "samples"),
    *("rl_learning_rate", "unlabelled", "kl_weight", "xe_weight"),
)


@dataclass(frozen=True)
class Facts:
    """What the choices depend on. Those from `images` on are known once the data is read.

    Attributes:
        init: the model to start from.
        tuned: the settings file that comes with the data, as the demo's does.
        given_shape: of an image's features in the file of --features.
        images: in the training split.
        captioned: whether they have captions.
        max_length: that nearly all captions keep to.
        seldom_repeat: whether a search may block repeats.
        captions: how many they have; or 0 in a resumed run, which has its settings.
        distance: of the data from the `init` model. A resumed run has its settings.
        has_bfloat16: whether this computer multiplies faster in it.
        precision: that suits encoding this many images on this computer.
        reads: the features that the model is known to read, if not those that are asked for.
    """

    init: ModelFolder | None = None
    tuned: Mapping[str, Any] = field(default_factory=dict)
    given_shape: tuple[int, ...] = ()
    images: int = 1
    max_length: int = Search.max_length
    seldom_repeat: bool = True
    captions: int = 0
    distance: Distance | None = None
    has_bfloat16: bool = False
    precision: str = FLOAT32
    reads: EncoderSpec | None = None
    captioned: bool = True


def resolved(asked: Settings, facts: Facts) -> Settings:
    """`asked`, with no choice left open. Each layer of defaults overrides those before it."""
    terms = reward_terms(asked)
    if not facts.captioned:
        _check_rl_alone(asked, terms)
        asked = replace(asked, epochs=0, choose_search=False)
    inherited = _inherited(asked, facts.init.about) if facts.init else {}
    name = asked.decoder or inherited.get("decoder") or _default_decoder(asked, facts)
    decoder, method = find_decoder(name), find_method(asked.method)
    base = base_model_class(decoder)
    tuned = base.applicable(_tuned(asked, facts, name, method))
    parts = _parts_defaults(decoder, method, terms, {} if facts.captioned else RL_ALONE)
    if "kl_weight" in asked.method_options:
        parts.pop("kl_weight", None)
    values: Values = DEFAULTS | {"decoder": name, "tokenizer": base.tokenizers[0]}
    values |= _measured(asked, facts) | tuned | parts
    enough = epochs_for(decoder.least_steps, facts.images, asked.batch_size or values["batch_size"])
    values["epochs"] = max(values["epochs"], enough)
    # A part's own suit a set of photos of Flickr8k's size, which the data's file knows it is not.
    values |= {key: tuned[key] for key in ("encoder", "epochs", "rl_epochs") if key in tuned}
    values |= base.applicable({"encoder": FOREIGN, "grid": 0} if asked.data.features else {})
    given = {key: value for key, value in vars(asked).items() if _is_given(value)}
    if facts.distance:
        values |= _fine_tuning(asked, decoder, values | given, facts.images, facts.distance)
    values |= _by_method(asked, method, values) | inherited | given
    if facts.has_bfloat16 and (base.is_pretrained or facts.images >= BFLOAT16_IMAGES):
        values = {"precision": BFLOAT16} | values
    if values["encoder"] != FOREIGN:
        preset = find_preset(values["encoder"], asked.encoder_weights)
        values = {"normalization": preset.normalization} | values
        if asked.grid is None and not facts.init:
            values["grid"] = min(values["grid"], preset.grid)
    last: Values = {"normalization": "standard", "patience": max(4, values["epochs"] // 3)}
    chosen = replace(asked, **last | values)
    _check_model(chosen, base.tokenizers)
    _check_stages(chosen, method, facts.init)
    _check_anchor(chosen, method)
    _check_replay(chosen, decoder)
    if chosen.unlabelled:
        _check_unlabelled(chosen, terms)
    return chosen


def reward_terms(settings: Settings) -> Terms:
    return tuple((find_reward(term), weight) for term, weight in parse_reward(settings.reward))


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, dict) and not value)


def _default_decoder(asked: Settings, facts: Facts) -> str:
    if asked.decoder_options:
        return POOLED_DECODER
    # With no encoder named, nothing says that the first of an image's vectors is a pooled one.
    unnamed = asked.encoder in (None, FOREIGN) and len(facts.given_shape) > 1
    if not asked.grid and (unnamed or are_regions(facts.given_shape)):
        return DEFAULTS["decoder"]
    if asked.grid == 0 or (asked.grid is None and asked.data.features):
        return POOLED_DECODER
    return facts.tuned.get("decoder", DEFAULTS["decoder"])


def _tuned(asked: Settings, facts: Facts, decoder: Any, method: Any) -> Values:
    """The data's own settings, less those that were tuned with something that the run changes."""
    left_out = {"decoder"}
    if facts.init or decoder != facts.tuned.get("decoder"):
        left_out.add("decoder_options")
    if not reinforces(method):
        left_out |= {"samples", "rl_learning_rate", "rl_epochs", "method_options"}
    if (asked.samples, asked.rl_learning_rate) != (None, None) or not METHODS.has(method):
        left_out.add("method_options")
    return {name: value for name, value in facts.tuned.items() if name not in left_out}


def _fine_tuning(
    asked: Settings, decoder: type[Decoder], usual: Values, images: int, distance: Distance
) -> Values:
    values, method = fine_tuning(decoder, usual, images, distance), find_method(asked.method)
    if not _has_own_xe(asked) or asked.replay_weight == 0:
        values.pop("replay_weight", None)
    asks_for_rl = any(getattr(asked, name) != getattr(Settings, name) for name in _OF_RL)
    if "replay_weight" in values and not asks_for_rl:
        values["rl_epochs"] = 0  # RL has no replay
    if not (reinforces(method) and METHODS.has(method)) or usual.get("method_options"):
        del values["method_options"]
    # A method's own defaults stand, and so does any part's rate of RL.
    own = {*part_defaults(method)} - {"rl_epochs"}
    if usual["rl_learning_rate"] != DEFAULTS["rl_learning_rate"]:
        own.add("rl_learning_rate")
    return {name: value for name, value in values.items() if name not in own}


def _has_own_xe(settings: Settings) -> bool:
    """And not a user's in its place."""
    method = find_method(settings.method)
    return reinforces(method) or METHODS.has(method)


def _measured(asked: Settings, facts: Facts) -> Values:
    return {
        "max_length": max(
            facts.max_length if facts.captioned else 0,
            facts.init.about.search.max_length if facts.init else 0,
        ),
        "block_repeats": facts.seldom_repeat,
        "encoder_precision": facts.precision,
        "beam": Search.beam,
        "length_penalty": Search.length_penalty,
        "choose_search": asked.beam is None,
        "min_count": min_count(facts.captions) if facts.init and facts.captions else None,
    }


def _parts_defaults(decoder: type[Decoder], method: Any, terms: Terms, alone: Values) -> Values:
    """The decoder's own, over the reward's, the method's, those of RL `alone`, and the common."""
    own = part_defaults(method, below=PolicyTrainer) | reward_defaults(terms)
    own |= part_defaults(decoder, below=Decoder)
    unset = vars(Settings())
    for name in own:
        if name not in unset:
            raise InputError(f"A part's `defaults` has {name!r}, which is no setting.")
        if unset[name] is not None:
            raise InputError(f"A part's `defaults` has {name!r}, which only the user sets.")
    if not METHODS.has(method):
        alone = {name: value for name, value in alone.items() if name != "method_options"}
    return Decoder.defaults | part_defaults(method) | alone | own


def _by_method(asked: Settings, method: Any, values: Values) -> Values:
    if not reinforces(method):
        return {"rl_epochs": 0}
    own = {"baseline": values.get("baseline") or next(iter(method.baseline_choices), None)}
    if not method.needs_value and uses_critic(method, asked.baseline or own["baseline"]):
        own["value_epochs"] = values["value_epochs"] or CRITIC_EPOCHS
    return own


def _inherited(asked: Settings, init: Description) -> Values:
    fixed = {
        "encoder": init.encoder.name,
        "grid": init.encoder.grid,
        "decoder": init.decoder,
        "tokenizer": init.tokenizer,
        "normalization": init.networks["decoder"].get("normalization", "standard"),
    }
    # A cased vocabulary has the same words, and more.
    if init.tokenizer == "word" and asked.epochs != 0 and asked.tokenizer in (None, CASED):
        del fixed["tokenizer"]
    for name, value in fixed.items():
        own = getattr(asked, name)
        own = DECODERS.name_of(own) if name == "decoder" and own else own
        without_commit = str(value).partition("@")[0]
        if own not in (None, value, without_commit) and value != FOREIGN:
            raise InputError(
                f"{flag(name)} {own} does not go with --init, whose {name} is {value}. "
                f"Leave {flag(name)} out."
            )
    if asked.decoder_options:
        raise InputError("decoder_options do not go with --init, whose decoder is made.")
    search = {"beam": init.search.beam, "length_penalty": init.search.length_penalty}
    blocking = {"block_repeats": init.search.block_repeats} if asked.epochs == 0 else {}
    return fixed | search | blocking


def _check_model(chosen: Settings, tokenizers: tuple[str, ...]) -> None:
    if chosen.tokenizer not in tokenizers:
        raise InputError(
            f"--tokenizer {chosen.tokenizer} does not go with --decoder "
            f"{DECODERS.name_of(chosen.decoder)}. Leave --tokenizer out."
        )
    if chosen.encoder == FOREIGN and not chosen.data.features:
        raise InputError("A model of precomputed features needs --features to train on.")


def _check_stages(chosen: Settings, method: Any, init: ModelFolder | None) -> None:
    name, choices = METHODS.name_of(chosen.method), getattr(method, "baseline_choices", ())
    if chosen.baseline is not None:
        if chosen.baseline not in choices:
            takes = f"--baseline {' or '.join(choices)}" if choices else "no --baseline"
            raise InputError(f"--method {name} takes {takes}, not {chosen.baseline!r}.")
        try:
            method.check_baseline(chosen.baseline, chosen.samples)
        except InputError as error:
            others = " or ".join(choice for choice in choices if choice != chosen.baseline)
            raise InputError(f"{error} Change --samples, or give --baseline {others}.") from None
    if chosen.rl_epochs and not reinforces(method):
        raise InputError(f"--method {name} has no RL stage. Leave --rl-epochs out.")
    critic = chosen.value_epochs or (init and "value" in init.about.networks and not chosen.epochs)
    if chosen.rl_epochs and uses_critic(method, chosen.baseline) and not critic:
        raise InputError(f"--method {name} needs a fitted critic: give --value-epochs 1 or more.")
    if not (chosen.epochs or chosen.rl_epochs or chosen.value_epochs):
        raise InputError("There is nothing to train: --epochs and --rl-epochs are both 0.")
    _check_method_options(chosen.method_options, method)


def _check_anchor(chosen: Settings, method: Any) -> None:
    if chosen.kl_weight is None or not chosen.rl_epochs:
        return
    if chosen.method_options.get("kl_weight", chosen.kl_weight) != chosen.kl_weight:
        raise InputError("--kl-weight and the kl_weight in method_options differ. Give only one.")
    takes = signature(method.__init__).parameters
    passes_up = any(p.kind is Parameter.VAR_KEYWORD for p in takes.values())
    if chosen.kl_weight and not ("kl_weight" in takes or passes_up):
        raise InputError(
            f"--method {METHODS.name_of(method)} takes no kl_weight, and this run's is "
            f"{chosen.kl_weight:g}. Pass **options up in its constructor, or give --kl-weight 0."
        )


def _check_replay(chosen: Settings, decoder: type[Decoder]) -> None:
    able = chosen.init and can_replay(decoder) and _has_own_xe(chosen)
    if chosen.replay_weight and not able:
        raise InputError(
            "--replay-weight needs the built-in cross-entropy, and an --init model that can make "
            "up other images, as general and general-small do."
        )


def _check_rl_alone(asked: Settings, terms: Terms) -> None:
    needy = [f"--reward {REWARDS.name_of(part)}" for part, _ in terms if needs_captions(part)]
    needy += [
        flag(name) for name in ("epochs", "xe_weight", "choose_search") if getattr(asked, name)
    ]
    if not reinforces(find_method(asked.method)):
        needy.append(f"--method {METHODS.name_of(asked.method)}")
    if needy or not asked.init:
        cause = needy[0] if asked.init else "A run without --init"
        words = [asked.data.data, "--init", asked.init or "general-small", "--reward", "siglip"]
        raise InputError(
            f"{cause} needs captions. To teach a trained model from the photos alone:\n"
            f"    kerascap train {shlex.join(words)}"
        )


def _check_unlabelled(chosen: Settings, terms: Terms) -> None:
    if chosen.data.features:
        raise InputError("--unlabelled photos must be encoded, so it does not go with --features.")
    if not (chosen.rl_epochs or chosen.value_epochs):
        raise InputError("Only RL learns from --unlabelled photos, and this run has no RL stage.")
    if all(needs_references(part) or not weight for part, weight in terms):
        raise InputError(
            "Every term of this --reward needs references, which --unlabelled photos lack. Add "
            "one that does not, as in --reward cider=1,siglip=0.5."
        )


def _check_method_options(options: Values, method: Any) -> None:
    """What a method does not take by name goes up to its parents."""
    known = {name for kind in method.__mro__ for name in signature(kind.__init__).parameters}
    for name in options:
        if name not in known or (hasattr(Settings, name) and name != "kl_weight"):
            way_out = f" Give {flag(name)}." * hasattr(Settings, name)
            raise InputError(f"method_options cannot set {name!r}.{way_out}")
    if reinforces(method):
        method.check_options(**options)
        if METHODS.has(method):  # a user's may mean something else by them
            check_range(options, "entropy_weight", 0, 1000)
            check_range(options, "kl_weight", 0, 1000)
