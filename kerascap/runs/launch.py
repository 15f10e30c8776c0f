"""Starting or resuming a run: all checks first, then features, then the stages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import keras
import tensorflow as tf

from kerascap._support.console import say, warn
from kerascap._support.parts import DECODERS
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.data import CaptionSet, Example, checked_data
from kerascap.data.checking import tell_of
from kerascap.data.readers.rows import NoCaptions
from kerascap.data.splits import with_copies_apart
from kerascap.data.trained_on import record_of
from kerascap.data.unlabelled import lacks_references, photo_set, unlabelled_photos
from kerascap.encoders.presets import FLOAT32, QuantizationError
from kerascap.errors import InputError, first_line
from kerascap.formats.hub import at_commit, is_on_hub, is_pinned
from kerascap.formats.model_folder import Description, ModelFolder, find_model
from kerascap.formats.training_photos import stored_record
from kerascap.layers.onednn import BFLOAT16, has_bfloat16
from kerascap.layers.precision import precision
from kerascap.metrics.chair import Objects
from kerascap.rewards.making import needs_captions
from kerascap.runs.announcement import announce
from kerascap.runs.choices import flag
from kerascap.runs.corpus import Corpus, run_vocabulary, seldom_repeat, unseen, usual_length
from kerascap.runs.defaults import DEFAULTS
from kerascap.runs.digests import (
    LEFT_OUT,
    check_same_data,
    input_digests,
    object_digests,
    split_digests,
    unlabelled_digests,
)
from kerascap.runs.distance import measure_distance
from kerascap.runs.distributed import Cluster
from kerascap.runs.dry_run import dry_run
from kerascap.runs.feature_source import FeatureFile, FeatureSource
from kerascap.runs.fitting import Fitter
from kerascap.runs.plan import ModelPlan, NewDecoder, Plan
from kerascap.runs.resolving import Facts
from kerascap.runs.run_folder import SETTINGS, Run
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import (
    flat,
    resumed,
    saved_settings,
    trust_parts,
    tuned_for,
    write_settings,
)
from kerascap.runs.stages import run_stages
from kerascap.runs.tf_config import worker_shard
from kerascap.text import Vocabulary
from kerascap.training.callbacks import Diverged

_REPLACED = (("general", "smolvlm"), ("general-small", "attention"))


def train(
    settings: Settings,
    out: str | Path,
    resume: bool = False,
    data: CaptionSet | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    trust_code: bool = False,
) -> Run:
    """Run `settings` in the folder `out`. With `resume`, go on from its last checkpoint.

    Args:
        data: spares reading `settings.data`, for a caller that has read and checked it already.
        callbacks: for the XE and RL stages. Their logs have `val_cider`, or with no captions
            `val_score`. One that stops training ends the stage.
        trust_code: import the modules that only the `init` model, or the resumed run, names.
    """
    _check_arguments(settings, callbacks)
    start_tensorflow()
    run, chief = Run(user_path(out)), worker_shard(settings.strategy)[0] == 0
    if chief:
        run.check_free(resume)
    asked = _asked(settings.absolute(), run, resume, trust_code)
    source = FeatureSource()
    if asked.data.features:  # their shape has a say in the plan
        data = data or checked_data(asked.data)
        source = FeatureFile(asked.data.features, data)
    facts = Facts(_init(asked, run, trust_code), tuned_for(asked.data.data), source.given_shape)
    draft = Plan.of(asked, facts)  # so that a bad setting is refused before the data is read
    _warn_of_unused(asked, draft)

    data = data or _read(asked, facts, draft)
    facts = replace(facts, captioned=any(example.captions for example in data.examples))
    draft = Plan.of(asked, facts)
    if run.state.has_learnt and not split_digests(data).items() <= run.state.data.items():
        data = with_copies_apart(data)  # as a split that version 0.1.0 drew may have them
    train, val = data.split("train"), data.split("val")
    objects = Objects(asked.objects) if asked.objects else None
    extra = unlabelled_photos(asked.unlabelled, data, asked.data.strict) if asked.unlabelled else ()
    is_new = not run.state.has_learnt
    facts = replace(facts, captions=sum(len(e.captions) for e in train) * is_new)
    vocabulary = run_vocabulary(Plan.of(asked, facts), train)
    facts = _measured(facts, vocabulary, train)
    photos = (*train, *extra)
    facts = replace(facts, precision=source.usual_precision(draft.model.base, len(photos)))
    with run.locked() if chief else nullcontext():
        if chief:
            run.check_free(resume)
        known = run.state.data if run.state.has_learnt else {}
        digests = split_digests(data) | object_digests(objects, train) | unlabelled_digests(extra)
        check_same_data(known, digests)
        if run.state.finished:
            say(f"{run.folder} is finished: there is nothing to resume.")
            return run
        cluster = Cluster(asked.strategy)  # before any op runs
        facts = replace(facts, has_bfloat16=is_new and has_bfloat16())
        # Once a run has a model, that says which features it reads.
        own = Description.read(run.path("best")) if "best" in run.state.files else None
        facts = replace(facts, reads=own.encoder if own else source.reads(draft))
        if is_new and facts.init and draft.xe.schedule.epochs:
            exact = Plan.of(replace(asked, encoder_precision=FLOAT32), facts)
            # These are encoded in float32 anyway.
            sample = train if facts.precision == FLOAT32 else val
            facts = replace(facts, distance=measure_distance(exact, vocabulary, sample, source))
        plan = Plan.of(asked, facts)
        trained_on = (own and own.trained_on) or record_of(photos, _learnt_before(facts))
        # A run that began with the whole validation split keeps it, so that its scores compare.
        splits = photos, val if known and LEFT_OUT not in known else unseen(val, trained_on)
        if left_out := len(val) - len(splits[1]):
            digests[LEFT_OUT] = str(left_out)
        _check_new_decoder(plan.model, vocabulary, source.shape(plan.model.base))
        announce(plan, facts, run, vocabulary, splits)
        with _settings_kept(plan.saved, run) if chief else nullcontext():
            try:
                features = source.features(plan, splits, cluster.shard)
            except QuantizationError as error:
                if asked.encoder_precision:
                    raise
                warn(f"int8 failed, so float32 encodes: {first_line(error.__cause__ or error)}")
                plan = Plan.of(asked, replace(facts, precision=FLOAT32))
                features = source.features(plan, splits, cluster.shard)
            corpus = Corpus.of(plan, vocabulary, splits, features, objects, trained_on, len(extra))
            digests |= source.digests(plan, corpus, train, known)
            digests |= input_digests(corpus, plan.needs)
            check_same_data(known, digests)
            if plan.has_users_parts and not run.state.has_learnt:
                dry_run(plan, corpus)
        _fit(plan, Fitter(corpus, run, cluster, callbacks or ()), digests)
    return run


def _fit(plan: Plan, fitter: Fitter, digests: dict[str, str]) -> None:
    run = fitter.run

    def begin() -> None:
        write_settings(run.folder / SETTINGS, plan.saved)
        run.state.data = digests
        run.commit()

    with _failures_explained(fitter), precision(_usable(plan.saved.precision)):
        fitter.as_chief(begin)
        if not run.state.commits:
            raise InputError(
                f"This worker cannot see the chief's {run.folder}: --out must be shared."
            )
        run_stages(plan, fitter)
    fitter.as_chief(run.finish)


def _usable(asked: str | None) -> str:
    if asked == BFLOAT16 and not has_bfloat16():
        warn("this computer has no bfloat16 products, so the run multiplies in float32.")
        return FLOAT32
    return asked or FLOAT32


def _check_arguments(settings: Settings, callbacks: Sequence[keras.callbacks.Callback]) -> None:
    if not isinstance(settings, Settings):
        raise InputError(f"train takes Settings(data, ...), not {settings!r:.60}.")
    listed = isinstance(callbacks, Sequence | None)
    if not (listed and all(isinstance(c, keras.callbacks.Callback) for c in callbacks or ())):
        raise InputError(f"callbacks is a list of Keras callbacks, not {callbacks!r:.60}.")


def _asked(settings: Settings, run: Run, resume: bool, trust_code: bool) -> Settings:
    """With no checkpoint there is nothing to be true to, so a resume may change anything."""
    trust_parts(flat(settings))
    init = settings.init or ""
    if resume and run.state.has_learnt:
        saved = saved_settings(run.folder / SETTINGS, trust_code)
        if is_on_hub(init) and is_on_hub(saved.init) and not is_pinned(init):
            # The branch may have moved on from the commit that the run started from.
            settings = replace(settings, init=at_commit(init, str(saved.init).partition("@")[2]))
        if _names_replaced_model(settings) and not _names_replaced_model(saved):
            settings = replace(settings, encoder=None, decoder=None)
        return resumed(saved, settings)
    if is_on_hub(init):
        return replace(settings, init=at_commit(init, find_model(init).name))
    if _names_replaced_model(settings):
        say(f"These settings are for version 0.1.0's `{init}`. The run starts from today's.")
        return replace(settings, encoder=None, decoder=None)
    return settings


def _names_replaced_model(settings: Settings) -> bool:
    """As stored settings of format 1 do. Today's model of that name has another decoder."""
    return (settings.init, DECODERS.name_of(settings.decoder or "")) in _REPLACED


def _init(asked: Settings, run: Run, trust_code: bool) -> ModelFolder | None:
    """The model that the run starts from."""
    if not asked.init:
        return None
    state = run.state
    past_its_start = state.finished or not asked.epochs or "xe" in state.stages_done
    is_gone = _names_replaced_model(asked) or (past_its_start and not Path(asked.init).exists())
    if state.has_learnt and is_gone:
        # Its own says all that the model it started from, now gone, would.
        return ModelFolder.open(run.path("best"), trust_code)
    return ModelFolder.open(asked.init, trust_code)


def _learnt_before(facts: Facts) -> str | None:
    if not facts.init:
        return None
    if not (record := stored_record(facts.init.path)):
        warn("the --init model does not say which photos it learnt from, so scores may count them.")
    return record


def _warn_of_unused(asked: Settings, plan: Plan) -> None:
    usual = vars(Settings()) | DEFAULTS
    names = "reward", "objects", "samples", "xe_weight", "kl_weight", "rl_learning_rate"
    given = [name for name in names if getattr(asked, name) not in (None, usual[name])]
    if given and not plan.is_rewarded:
        warn(f"this run has no RL stage, so it makes no use of {', '.join(map(flag, given))}.")


def _read(asked: Settings, facts: Facts, draft: Plan) -> CaptionSet:
    """The captioned data; or, for a run that can do without references, photos that have none."""
    learns_captions = asked.epochs or asked.xe_weight or not (asked.init and draft.is_rewarded)
    can_do_without = not (learns_captions or any(needs_captions(p) for p, _ in draft.reward))
    if can_do_without and lacks_references(asked.data):
        data = photo_set(asked.data)
        say(f"{asked.data.data} has no captions, or only a model's, so RL learns from it alone.")
        tell_of(data)
        return data
    try:
        return checked_data(asked.data)
    except NoCaptions as absence:
        try:
            Plan.of(asked, replace(facts, captioned=False))
        except InputError as error:
            raise InputError(f"{absence}\n{error}") from None
        raise


def _measured(facts: Facts, vocabulary: Vocabulary, train: Sequence[Example]) -> Facts:
    if not facts.captioned:
        return replace(facts, images=len(train))
    length, seldom = usual_length(vocabulary, train), seldom_repeat(train)
    return replace(facts, images=len(train), max_length=length, seldom_repeat=seldom)


def _check_new_decoder(plan: ModelPlan, vocabulary: Vocabulary, shape: tuple[int, ...]) -> None:
    if isinstance(new := plan.start, NewDecoder) and new.options:
        try:
            plan.decoder.for_vocabulary(vocabulary, shape, new.normalization, **new.options)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            name = DECODERS.name_of(plan.decoder)
            raise InputError(f"decoder_options do not suit {name}: {error}") from error


@contextmanager
def _settings_kept(settings: Settings, run: Run) -> Iterator[None]:
    """A new run that is stopped inside resumes without its flags; one that fails leaves nothing."""
    path = run.folder / SETTINGS
    is_new = not path.exists()
    if not run.state.has_learnt:
        write_settings(path, settings)
    try:
        yield
    except Exception:
        if is_new:
            path.unlink(missing_ok=True)
        raise


@contextmanager
def _failures_explained(fitter: Fitter) -> Iterator[None]:
    run = fitter.run
    try:
        yield
    except Diverged:
        kept = "no model was saved"
        if "best" in run.state.files:
            fitter.as_chief(run.finish)
            kept = f"the best model is kept in {run.path('best')}"
        raise InputError(
            f"The loss stopped being finite, so the run ends here; {kept}. "
            "Try a lower --learning-rate or --rl-learning-rate."
        ) from None
    except tf.errors.ResourceExhaustedError as error:
        raise InputError("A step ran out of memory. Lower --batch-size or --samples.") from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise ConnectionError(
            "A worker was lost. Start all workers again with --resume."
        ) from error
