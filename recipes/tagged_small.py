"""Training of `general-small`: its tagger, cross-entropy (XE), and then RL.

python -m recipes.tagged_small MODEL DISTILLED PICTURES CAPTIONS OBJECTS OUT

MODEL is an `attention` model to begin from, and DISTILLED is what examples/distillation.py wrote
for it. CAPTIONS has those of the folder PICTURES, by the start of each file's SHA-256. OBJECTS is
COCO's instances file. OUT gets a model folder for each stage, and one that is there is not redone.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from examples.distillation import augmented
from kerascap import Captioner
from kerascap.data import Example
from kerascap.decoders import TaggedAttentionDecoder
from kerascap.features.batches import TrainingSet
from kerascap.features.siglip import Siglip
from kerascap.layers.inputs import Input
from kerascap.layers.network import Tensors
from kerascap.layers.tagger import NOUN_LENGTH
from kerascap.layers.weights import with_vocabulary_size
from kerascap.training import FusedAdam

from .labelled import example
from .small_tagger import CENTRES, NOUNS, SIZE, Fit, Photos, fit_tagger

MIN_COUNT, BATCH_SIZE = 8, 20
XE_EPOCHS, XE_RATE = 4, 1.5e-3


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


def picture_examples(originals: Sequence[Example], out: Path) -> list[Example]:
    """Each one whole, and as a mirrored crop."""
    examples = []
    for one in originals:
        files = {kind: out / kind / f"{one.path.stem}.jpg" for kind in ("whole", "crop")}
        if not files["crop"].exists():
            for kind, image in augmented(one.path).items():
                files[kind].parent.mkdir(parents=True, exist_ok=True)
                image.save(files[kind], quality=95)
        examples += [example(file, one.captions) for file in files.values()]
    return examples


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


def held_out_vectors(model: Captioner, examples: Sequence[Example], known: Any) -> np.ndarray:
    """`known` has those of the tagger's own photos, by "whole/NAME" and "crop/NAME"."""
    vectors = model.decoder.tagger(pooled_features(model, examples)).numpy()
    return np.stack([known.get(key(one), own) for one, own in zip(examples, vectors, strict=True)])


def key(one: Example) -> str:
    return f"{one.path.parent.name}/{one.path.name}"


def start_model(model: Captioner, examples: Sequence[Example], out: Path) -> None:
    """The tagger learns from the photos that are there twice."""
    by_key = {key(one): one for one in examples}
    crops = [one for one in examples if one.path.parent.name == "crop"]
    wholes = [by_key[f"whole/{one.path.name}"] for one in crops]
    siglip = Siglip().photos([one.path for one in wholes], "int8").astype(np.float32)
    pooled = (pooled_features(model, some) for some in (wholes, crops))
    fit = fit_tagger(Photos(next(pooled), next(pooled), siglip, [one.captions for one in wholes]))
    keys = list(map(key, (*wholes, *crops)))
    np.savez(out / "held-out.npz", keys=keys, vectors=np.concatenate(fit.held_out))
    with_tagger(model, fit, examples).save(out / "start")


def training_set(model: Captioner, examples: Sequence[Example], out: Path) -> TrainingSet:
    stored = np.load(out / "held-out.npz")
    known = dict(zip(stored["keys"], stored["vectors"], strict=True))
    inputs = {
        "image": model.base.features(examples, precision="int8"),
        HeldOutVector.name: held_out_vectors(model, examples, known),
    }
    names = [one.name for one in examples]
    return TrainingSet(inputs, [one.captions for one in examples], model.vocabulary, names)


def held_out_copy(model: Captioner) -> HeldOutDecoder:
    decoder = HeldOutDecoder.from_config(model.decoder.get_config())
    decoder.set_weights(model.decoder.get_weights())
    return decoder


def fit(trainer: Any, data: TrainingSet, epochs: int, rate: float, seed: int = 0) -> None:
    steps = data.steps(BATCH_SIZE) * epochs
    rates = keras.optimizers.schedules.CosineDecay(rate / 10, steps - 50, 0, "rates", rate, 50)
    trainer.compile(FusedAdam(rates))
    trainer.fit(data.batches(BATCH_SIZE, seed), epochs=epochs, shuffle=False, verbose=2)
