"""What a run learns from: the training and validation splits, with their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kerascap._support.console import say, warn
from kerascap.data import Example
from kerascap.data.trained_on import found_in
from kerascap.encoders.presets import FLOAT32
from kerascap.features import Features
from kerascap.features.batches import TrainingSet
from kerascap.formats.search import MAX_LENGTH
from kerascap.layers.inputs import Input, with_inputs
from kerascap.metrics import Scorer
from kerascap.metrics.chair import Objects
from kerascap.metrics.endings import repeats
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.plan import NewDecoder, Plan
from kerascap.text import Vocabulary, tokenize


@dataclass(frozen=True)
class Corpus:
    """Attributes:
    rewarded: what RL learns from: `train`, and then any --unlabelled photos.
    val_scorer: None if the data has no captions.
    judged: the validation images as a `Judge` reads them, if the run has one.
    """

    vocabulary: Vocabulary
    train: TrainingSet
    val_examples: Sequence[Example]
    val_features: Any
    val_scorer: Scorer | None
    rewarded: TrainingSet
    judged: TrainingSet | None
    objects: Objects | None = None
    trained_on: str | None = None

    @classmethod
    def of(
        cls,
        plan: Plan,
        vocabulary: Vocabulary,
        splits: tuple[Sequence[Example], Sequence[Example]],
        features: tuple[Features, Features],
        objects: Objects | None = None,
        trained_on: str | None = None,
        unlabelled: int = 0,
    ) -> Self:
        """`splits` and `features` are the training images', and the validation images'.

        The last `unlabelled` of the former are for RL alone.
        """

        def read(needs: Sequence[Input], split: int) -> Any:
            paths = [example.path for example in splits[split]]
            precision = FLOAT32 if split else plan.precision
            inputs = plan.model.base.inputs(needs, paths, vocabulary, precision)
            return with_inputs(features[split], inputs)

        def as_set(split: int) -> TrainingSet:
            captions, names = (e.captions for e in splits[split]), [e.name for e in splits[split]]
            return TrainingSet(read(plan.needs, split), captions, vocabulary, names)

        rewarded, val = as_set(0), splits[1]
        train = rewarded.first(len(rewarded) - unlabelled)
        scorer = Scorer([example.captions for example in val]) if val[0].captions else None
        val_features, judged = read(plan.model.decoder.needs, 1), as_set(1) if plan.judge else None
        return cls(
            vocabulary, train, val, val_features, scorer, rewarded, judged, objects, trained_on
        )


def run_vocabulary(plan: Plan, train: Sequence[Example]) -> Vocabulary:
    model, captions = plan.model, (caption for example in train for caption in example.captions)
    if isinstance(model.start, NewDecoder):
        return model.base.new_vocabulary(captions, model.tokenizer, model.min_count)
    known = model.base.load_vocabulary(model.start.path, model.tokenizer)
    # RL cannot learn a word that the model never says, so only XE gets new ones.
    return known.grown(captions, model.min_count) if plan.xe.schedule.epochs else known


def usual_length(vocabulary: Vocabulary, examples: Sequence[Example]) -> int:
    """A limit in tokens that 99% of the captions keep to, the end token included."""
    lengths = [len(vocabulary.encode(text)) + 1 for text in _some_captions(examples)]
    return int(np.clip(np.ceil(np.percentile(lengths, 99)), 2, MAX_LENGTH))


def seldom_repeat(examples: Sequence[Example]) -> bool:
    """Whether a search may block repeats. Long captions, and some templates, need them."""
    return bool(np.mean([repeats(tokenize(text)) for text in _some_captions(examples)]) <= 0.05)


def _some_captions(examples: Sequence[Example]) -> list[str]:
    return [text for example in examples[:: len(examples) // 5000 + 1] for text in example.captions]


def unseen(val: Sequence[Example], trained_on: str) -> Sequence[Example]:
    """The validation images that neither the run nor its --init model learns from."""
    val = _captioned_by_people(val)
    seen = found_in(trained_on, val)
    if len(seen) == len(val):
        warn("the model learns, or has learnt, from every validation image: its score is too high.")
        return val
    if seen:
        say(
            f"Left {len(seen):,} of the {len(val):,} validation images out, such as {min(seen)}: "
            "they are copies of training images, or the --init model learnt from them."
        )
    return tuple(example for example in val if example.name not in seen)


def _captioned_by_people(val: Sequence[Example]) -> Sequence[Example]:
    """A start that wrote the references cannot be beaten. A distilled set stays whole."""
    own = tuple(example for example in val if not example.generated)
    if len(own) == len(val):
        return val
    if len(own) < min(ENOUGH_IMAGES, len(val) / 10):
        warn("a model wrote the validation captions, so CIDEr shows only agreement with it.")
        return val
    say(f"Validating on the {len(own):,} of {len(val):,} images whose captions are a person's.")
    return own
