"""A run's last stage, which fits the confidence of its best model."""

from typing import Any

import numpy as np

from kerascap._support.console import say
from kerascap.formats.calibration import RIGHT, Calibration
from kerascap.formats.domain import MOST_PHOTOS, Domain
from kerascap.formats.model_folder import ModelFolder
from kerascap.inference.captioner import Captioner, domain_vectors
from kerascap.layers.inputs import split_inputs, with_inputs
from kerascap.runs.corpus import Corpus
from kerascap.runs.fitting import Fitter
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.plan import ModelPlan

_AT_ONCE = 250


def fit_confidence(model: Captioner, plan: ModelPlan, fitter: Fitter) -> None:
    """Under the search that it ships with. A start that is kept has learnt no new domain."""
    corpus, run = fitter.corpus, fitter.run
    is_start = run.state.best["stage"] == "start"
    start = plan.start if is_start and isinstance(plan.start, ModelFolder) else None
    model.domain = start.domain if start else _domain(model, corpus)
    if corpus.val_scorer is not None and len(corpus.val_examples) >= ENOUGH_IMAGES:
        found = fitter.described.get(model.search) or model.describe_features(corpus.val_features)
        right = corpus.val_scorer.cider_per_image([caption.text for caption in found]) >= RIGHT
        model.calibration = Calibration.fit(found, model.evidence_of(corpus.val_features), right)
    elif start and start.about.search == plan.search:
        model.calibration = start.about.calibration
    elif corpus.val_scorer is None:  # RL makes a model surer, so the start's would overstate
        say(
            "Calibration needs captions, so this model has none: its confidence ranks captions, "
            "but is not the chance that one is right."
        )
    run.commit({"best": model.save})


def _domain(model: Captioner, corpus: Corpus) -> Domain | None:
    train = corpus.rewarded
    own = {need.name: train.inputs[need.name] for need in model.decoder.needs}
    return Domain.fit(_vectors(with_inputs(train.features, own)), _vectors(corpus.val_features))


def _vectors(features: Any) -> np.ndarray:
    """Of up to `MOST_PHOTOS`, spread evenly."""
    image, inputs = split_inputs(features)
    rows = np.arange(0, len(image), -(-len(image) // MOST_PHOTOS))
    parts = (
        with_inputs(image[some], {name: x[some] for name, x in inputs.items()})
        for some in np.array_split(rows, -(-len(rows) // _AT_ONCE))
    )
    return np.concatenate([np.array(domain_vectors(part), np.float32) for part in parts])
