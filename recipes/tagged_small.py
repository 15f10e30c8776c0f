"""Training of `general-small`: its tagger, cross-entropy (XE), and then RL.

python -m recipes.tagged_small MODEL DISTILLED PICTURES CAPTIONS OBJECTS OUT

MODEL is an `attention` model to begin from, and DISTILLED is what examples/distillation.py wrote
for it. CAPTIONS has those of the folder PICTURES, by the start of each file's SHA-256. OBJECTS is
COCO's instances file. OUT gets a model folder for each stage, and one that is there is not redone.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import keras
import numpy as np
import tensorflow as tf

from kerascap import Captioner
from kerascap.critics import ValueNetwork
from kerascap.data import Example
from kerascap.data.trained_on import record_of
from kerascap.decoders import TaggedAttentionDecoder
from kerascap.features.batches import TrainingSet
from kerascap.features.siglip import Siglip, SiglipVector
from kerascap.layers.inputs import Input
from kerascap.layers.network import Tensors
from kerascap.layers.tagger import NOUN_LENGTH
from kerascap.layers.weights import with_vocabulary_size
from kerascap.metrics import Objects
from kerascap.rewards import make_reward
from kerascap.runs.stages import new_critic
from kerascap.training import FusedAdam, SCSTTrainer, ValueTrainer, XETrainer

from .clumsy import ClumsyReward
from .labelled import example, labelled
from .small_tagger import CENTRES, NOUNS, SIZE, Fit, Photos, fit_tagger, imputed

MIN_COUNT, BATCH_SIZE = 8, 20
XE_EPOCHS, XE_RATE, RL_RATE, VALUE_RATE, KL_WEIGHT = 3, 1.5e-3, 3e-4, 1e-3, 0.06

# Each RL run starts from the XE model: whether it takes the varied pictures, and its reward.
RL_RUNS: dict[str, tuple[bool, dict[Any, float]]] = {
    "rl-varied": (True, {"cider": 1, "chair": 1.5, "tags": 0.3, ClumsyReward: 1}),
    "rl-coco": (False, {"cider": 1, "chair": 2, ClumsyReward: 0.5}),
}


class HeldOutVector(Input):
    name, shape, dtype = "held_out", (SIZE,), "float32"


class HeldOutDecoder(TaggedAttentionDecoder):
    """The tagger is nearly always right about its own photos, which would teach blind trust."""

    needs = (HeldOutVector(),)

    def _photo_vectors(self, features: tf.Tensor, inputs: Tensors) -> tf.Tensor:
        return inputs[HeldOutVector.name]


def coco_examples(distilled: Path, table: str) -> list[Example]:
    captions: dict[str, list[str]] = {}
    for row in map(json.loads, (distilled / table).read_bytes().splitlines()):
        if row["split"] == "train":
            captions.setdefault(row["image"], []).append(row["caption"])
    return [example(distilled / file, own) for file, own in captions.items()]


class CocoObjects(Objects):
    """Another picture holds only what its captions name."""

    def annotated(self, name: str, image_id: int | str | None = None) -> set[str]:
        return super().annotated(name, image_id) if name else set()


def pooled_features(model: Captioner, examples: Sequence[Example]) -> np.ndarray:
    features = model.base.features(examples, precision="int8")
    return np.stack([features[n][0].copy() for n in range(len(features))])


def with_tagger(model: Captioner, fit: Fit, examples: Sequence[Example]) -> Captioner:
    """It writes as `model` does, as its new words and its copying start out unlikely."""
    captions = (caption for one in examples for caption in one.captions)
    vocabulary = model.vocabulary.grown(captions, MIN_COUNT).grown(fit.words, 1)
    plain, known = with_vocabulary_size(model.decoder, len(vocabulary)), len(model.vocabulary)
    sizes = {"nouns": NOUNS, "centres": CENTRES, "noun_units": SIZE}
    decoder = TaggedAttentionDecoder.from_config(plain.get_config() | sizes)
    for name, weight in plain.named_weights().items():
        decoder.named_weights()[name].assign(weight)
    decoder.summary_layer.kernel.assign(0 * decoder.summary_layer.kernel)
    decoder.copy_layer.kernel.assign(0.1 * decoder.copy_layer.kernel)

    tokens = [(vocabulary.encode(word) + [0] * NOUN_LENGTH)[:NOUN_LENGTH] for word in fit.words]
    fit.tagger.tokens.assign(tokens)
    decoder.tagger.set_weights(fit.tagger.get_weights())
    # A word that ends a noun is read as the known nouns nearest to that one are.
    vectors, nouns = decoder.embedding.embeddings.numpy(), fit.tagger.nouns.numpy()[:, :-1]
    heads = np.array([vocabulary.encode(word)[-1] for word in fit.words])
    old, new = heads < known, heads >= known
    nearest = np.argsort(-nouns[new] @ nouns[old].T, axis=1)[:, :5]
    vectors[known:] += np.random.default_rng(0).normal(0, 0.1, vectors[known:].shape)
    vectors[heads[new]] = vectors[heads[old]][nearest].mean(axis=1)
    decoder.embedding.embeddings.assign(vectors)
    return Captioner(decoder, vocabulary, model.encoder_spec, model.search)


def start_model(
    model: Captioner, pictures: list[Example], real: list[Example], coco: list[Example], out: Path
) -> Captioner:
    """The tagger learns from `pictures` and `real`. Beside it go the inputs of all the photos."""
    taught = {one.path for one in real}
    examples = [*pictures, *coco]
    pooled, captions = pooled_features(model, examples), [one.captions for one in examples]
    # SigLIP is slow, so it encodes only some.
    wholes = [one for one in real if one.path.parent.name == "whole"]
    paths, rows = [one.path for one in pictures[::2] + wholes[::4]], _rows(examples)
    known = dict(zip(map(rows.__getitem__, paths), Siglip().photos(paths, "int8"), strict=True))
    siglip = imputed(pooled, captions, known)

    own = np.array([*range(len(pictures)), *sorted(map(rows.__getitem__, taught))])
    numbers = np.unique([examples[n].name for n in own], return_inverse=True)[1]
    fit = fit_tagger(Photos(pooled[own], siglip[own], [captions[n] for n in own], numbers))
    vectors = fit.tagger(pooled).numpy()
    vectors[own] = fit.held_out
    inputs: Any = {HeldOutVector.name: vectors, SiglipVector.name: siglip}
    np.savez(out / "inputs.npz", paths=list(map(str, rows)), **inputs)
    return with_tagger(model, fit, examples)


def _rows(examples: Sequence[Example]) -> dict[Path, int]:
    return {one.path: n for n, one in enumerate(examples)}


def training_set(model: Captioner, examples: Sequence[Example], out: Path) -> TrainingSet:
    stored = dict(np.load(out / "inputs.npz"))
    rows = {Path(path): n for n, path in enumerate(stored.pop("paths"))}
    inputs = {name: x[[rows[one.path] for one in examples]] for name, x in stored.items()}
    inputs["image"] = model.base.features(examples, precision="int8")
    names = [one.name if one.path.parent.name in ("whole", "crop") else "" for one in examples]
    return TrainingSet(inputs, [one.captions for one in examples], model.vocabulary, names)


def fit(trainer: Any, data: TrainingSet, epochs: int, rate: float, seed: int = 0) -> None:
    steps = data.steps(BATCH_SIZE) * epochs
    rates = keras.optimizers.schedules.CosineDecay(rate / 10, steps - 50, 0, "rates", rate, 50)
    trainer.compile(FusedAdam(rates))
    trainer.fit(data.batches(BATCH_SIZE, seed), epochs=epochs, shuffle=False, verbose=2)


def trained(model: Captioner, train: Callable[[HeldOutDecoder], None]) -> Captioner:
    decoder = HeldOutDecoder.from_config(model.decoder.get_config())
    decoder.set_weights(model.decoder.get_weights())
    train(decoder)
    return with_weights(model, decoder.get_weights())


def with_weights(model: Captioner, weights: Sequence[np.ndarray]) -> Captioner:
    decoder = TaggedAttentionDecoder.from_config(model.decoder.get_config())
    decoder.set_weights(weights)
    return replace(model, decoder=decoder)


def after_xe(model: Captioner, data: TrainingSet) -> Captioner:
    return trained(model, lambda decoder: fit(XETrainer(decoder, 0.1), data, XE_EPOCHS, XE_RATE))


def after_rl(
    model: Captioner, data: TrainingSet, weights: dict[Any, float], objects: Objects, seed: int
) -> Captioner:
    def train(decoder: HeldOutDecoder) -> None:
        reward = make_reward(weights, data, decoder, objects=objects)
        options: Any = {"max_length": model.search.max_length, "kl_weight": KL_WEIGHT}
        fit(SCSTTrainer(decoder, reward, seed=seed, **options), data, 1, RL_RATE, seed)

    return trained(model, train)


def mean(models: Sequence[Captioner]) -> Captioner:
    weights = zip(*(model.decoder.get_weights() for model in models), strict=True)
    return with_weights(
        models[0], [np.mean(same, axis=0).astype(same[0].dtype) for same in weights]
    )


def with_value(model: Captioner, data: TrainingSet) -> Captioner:
    value = new_critic(ValueNetwork, model.decoder)
    reward = make_reward({"cider": 1}, data, model.decoder)
    trainer = ValueTrainer(model.decoder, value, reward, max_length=model.search.max_length)
    fit(trainer, data, 1, VALUE_RATE)
    return replace(model, value=value, lookahead_weight=1.0)


@click.command(help=__doc__)
@click.argument("begin", metavar="MODEL")
@click.argument("distilled", type=Path)
@click.argument("folder", metavar="PICTURES", type=Path)
@click.argument("captions", type=Path)
@click.argument("objects", type=CocoObjects)
@click.argument("out", type=Path)
def main(
    begin: str, distilled: Path, folder: Path, captions: Path, objects: Objects, out: Path
) -> None:
    def stage(name: str, make: Callable[..., Captioner], *arguments: Any) -> Captioner:
        if not (out / name).exists():
            keras.utils.set_random_seed(0)
            make(*arguments).save(out / name)
        return Captioner.load(out / name)

    out.mkdir(parents=True, exist_ok=True)
    first, pictures = Captioner.load(begin), labelled(folder, captions)
    real, coco = (coco_examples(distilled, table) for table in ("real.jsonl", "all.jsonl"))
    start = stage("start", start_model, first, pictures, real, coco, out)
    xe = stage("xe", after_xe, start, training_set(start, pictures + coco, out))
    runs = []
    for seed, (name, (varied, weights)) in enumerate(RL_RUNS.items()):
        data = training_set(xe, pictures + real if varied else coco, out)
        runs.append(stage(name, after_rl, xe, data, weights, objects, seed))
    model = mean([xe, *runs, *runs])  # Wortsman et al. 2022
    model = replace(model, trained_on=record_of(pictures, first.trained_on))
    stage("final", with_value, model, training_set(xe, real[::2], out))


if __name__ == "__main__":
    main()
