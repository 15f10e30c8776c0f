"""Cross-entropy (XE) training of `smolvlm-tags`, as a start for RL.

python -m recipes.tagged_start MODEL COCO PHOTOS KINDS OUT

MODEL is a `smolvlm` model, which learns to say when a picture is no photo. For the pictures in
KINDS/screenshot, KINDS/chart and so on, the base model completes a caption that begins with their
kind, and OUT.json keeps those captions.

So that it keeps its way of writing, MODEL also learns its own captions: of COCO's photos, written
without tags, which mislead it there; and of the folder PHOTOS, written with tags.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import keras

from kerascap import Captioner
from kerascap.data import Example, load_data
from kerascap.data.folders import find_images
from kerascap.data.trained_on import record_of
from kerascap.decoders import TaggedSmolVLMDecoder
from kerascap.features.batches import TrainingSet
from kerascap.inference.asking import continuations
from kerascap.layers.inputs import with_inputs
from kerascap.training import FusedAdam, XETrainer

OPENINGS = {
    "screenshot": "A screenshot of",
    "document": "A document with",
    "chart": "A chart about",
    "diagram": "A diagram of",
    "logo": "A logo with",
    "drawing": "A drawing of",
}
KIND_REPEATS, MOST_WORDS, BATCH_SIZE, RATE = 2, 16, 8, 3e-4


def kind_captions(model: Captioner, kinds: Path) -> dict[str, str]:
    """By each picture's path. One whose first sentence is long, or has markup, is left out."""
    captions, prompt = {}, model.decoder.get_config()["prompt"]
    for kind, opening in OPENINGS.items():
        for path in find_images([kinds / kind]):
            ends = continuations(model.chat_model, path, prompt, opening)
            text = next((f"{opening} {end.text}" for end in ends), "")
            text = re.sub(r" (shows|gives|is connected) .*", ".", text)  # it misreads the rest
            if re.fullmatch(r"[^#*:]+", text) and len(text.split()) <= MOST_WORDS:
                captions[str(path)] = text
    return captions


def captioned(captions: Mapping[Any, str]) -> list[Example]:
    return [
        Example(str(p), Path(p).name, Path(p), (text,), "train") for p, text in captions.items()
    ]


def inputs_of(model: Captioner, examples: Sequence[Example]) -> Any:
    paths, base = [example.path for example in examples], model.base
    inputs = base.inputs(model.decoder.needs, paths, model.vocabulary, "int8")
    return with_inputs(base.features(examples, precision="int8"), inputs)


def own_captions(model: Captioner, paths: Sequence[Path]) -> list[Example]:
    texts = model.greedy_captions(inputs_of(model, captioned(dict.fromkeys(paths, ""))))
    return captioned(dict(zip(paths, texts, strict=True)))


@click.command(help=__doc__)
@click.argument("start", metavar="MODEL")
@click.argument("coco")
@click.argument("photos", type=Path)
@click.argument("kinds", type=Path)
@click.argument("out", type=Path)
def main(start: str, coco: str, photos: Path, kinds: Path, out: Path) -> None:
    keras.utils.set_random_seed(0)
    model = Captioner.load(start)
    if not (file := out.with_suffix(".json")).exists():
        file.write_text(json.dumps(kind_captions(model, kinds), indent=1))
    decoder = TaggedSmolVLMDecoder.from_config(model.decoder.get_config())
    decoder.set_weights(model.decoder.get_weights())
    tagged = replace(model, decoder=decoder, calibration=None, folder=None)
    examples = [
        *own_captions(model, [example.path for example in load_data(coco).split("train")]),
        *own_captions(tagged, find_images([photos])),
        *captioned(json.loads(file.read_text())) * KIND_REPEATS,
    ]
    captions = [example.captions for example in examples]
    data = TrainingSet(inputs_of(tagged, examples), captions, model.vocabulary)

    steps, trainer = data.steps(BATCH_SIZE), XETrainer(decoder)
    rates = keras.optimizers.schedules.CosineDecay(RATE / 10, steps - 5, 0, "rates", RATE, 5)
    trainer.compile(FusedAdam(rates))
    trainer.fit(data.batches(BATCH_SIZE), shuffle=False)
    replace(tagged, trained_on=record_of(examples, model.trained_on)).save(out)


if __name__ == "__main__":
    main()
