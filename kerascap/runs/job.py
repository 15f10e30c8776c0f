"""One process's work on a run whose settings and data have passed their checks."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import tensorflow as tf

from kerascap._support.console import say, warn
from kerascap.data import CaptionSet
from kerascap.decoders import DECODERS
from kerascap.encoders import encoder_revision
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.features.examples import example_features
from kerascap.metrics import Scorer
from kerascap.formats.model_folder import Description, EncoderSpec
from kerascap.text import UNKNOWN, Vocabulary
from kerascap.training.callbacks import Diverged
from kerascap.runs.corpus import (
    Corpus,
    caption_digests,
    check_same_data,
    feature_digest,
    usual_length,
)
from kerascap.runs.distributed import Cluster
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.recipe import Recipe
from kerascap.runs.run_folder import SETTINGS, Run
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import write_settings
from kerascap.runs.stages import Stages


def run_job(
    settings: Settings, data: CaptionSet, vocabulary: Vocabulary, init: Description | None, run: Run
) -> None:
    train, val = data.split("train"), data.split("val")
    digests = caption_digests("training", train) | caption_digests("validation", val)
    known = run.state.data if run.state.history else {}
    check_same_data(known, digests)
    if run.state.finished:
        say(f"{run.folder} is finished: there is nothing to resume.")
        return
    if len(vocabulary) <= UNKNOWN + 1:
        raise InputError("No word is frequent enough to be learnt. Lower --min-count.")
    max_length = max(usual_length(vocabulary, train), init.search.max_length if init else 0)
    settings = settings.sized(len(train), max_length)
    cluster = Cluster(settings.strategy)
    _check_decoder_options(settings)
    weights = Path(settings.encoder_weights) if settings.encoder_weights else None
    name = str(settings.encoder)
    encoder = (
        init.encoder
        if init
        else EncoderSpec(name, encoder_revision(name, weights), settings.grid or 0)
    )
    say(
        f"{len(train):,} training and {len(val):,} validation images, {len(vocabulary):,} tokens; "
        f"{settings.decoder} on {name}, in {run.folder}"
    )

    if len(val) < ENOUGH_IMAGES:
        warn(
            f"the validation split has only {len(val)} images, so its CIDEr is noisy, and so is "
            "the choice of the best checkpoint. No stage will stop early."
        )
    with _settings_kept(settings, run) if cluster.chief else nullcontext():
        features = example_features(
            [*train, *val], encoder, weights, settings.data.features, cluster.shard
        )
    train_features, val_features = (
        features.subset(rows) for rows in (slice(len(train)), slice(len(train), None))
    )
    digests |= feature_digest("training", train_features) | feature_digest(
        "validation", val_features
    )
    check_same_data(known, digests)
    corpus = Corpus(
        vocabulary,
        TrainingSet(train_features, (example.captions for example in train), vocabulary),
        val,
        val_features,
        Scorer([example.captions for example in val]),
    )
    stages = Stages(settings, corpus, run, cluster)

    def begin() -> None:
        write_settings(run.folder / SETTINGS, settings)
        run.state.data = digests
        run.commit()

    try:
        stages.as_chief(begin)
        _check_shared_folder(run)
        Recipe(stages, encoder).follow()
    except Diverged:
        kept = "no model was saved"
        if "best" in run.state.files:
            stages.as_chief(run.finish)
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
    stages.as_chief(run.finish)


@contextmanager
def _settings_kept(settings: Settings, run: Run) -> Iterator[None]:
    """A new run that is stopped inside resumes without its flags; one refused leaves nothing."""
    path = run.folder / SETTINGS
    is_new = not path.exists()
    if not run.state.history:
        write_settings(path, settings)
    try:
        yield
    except InputError:
        if is_new:
            path.unlink(missing_ok=True)
        raise


def _check_decoder_options(settings: Settings) -> None:
    if settings.decoder_options:
        try:
            DECODERS[str(settings.decoder)](
                UNKNOWN + 2, [1], str(settings.normalization), **settings.decoder_options
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"decoder_options do not suit {settings.decoder}: {error}") from error


def _check_shared_folder(run: Run) -> None:
    if not run.state.commits:
        raise InputError(f"This worker cannot see the chief's {run.folder}: --out must be shared.")
