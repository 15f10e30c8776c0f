"""Cross-entropy (XE) training of `smolvlm-tags`, as a start for RL.

python -m recipes.tagged_start MODEL COCO KINDS OUT

MODEL is a `smolvlm` model, which learns to read tags from COCO's references. It also learns to say
when a picture is no photo. For the pictures in KINDS/screenshot, KINDS/chart and so on, the base
model completes a caption that begins with their kind, and OUT.json keeps those captions.
"""

import json
import re
from dataclasses import replace
from pathlib import Path

import click
import keras

from kerascap import Captioner
from kerascap.data import Example, load_data
from kerascap.data.folders import find_images
from kerascap.data.trained_on import record_of
from kerascap.decoders import TaggedSmolVLMDecoder
from kerascap.features.batches import TrainingSet
from kerascap.inference.asking import continuations
from kerascap.training import FusedAdam, XETrainer

OPENINGS = {
    "screenshot": "A screenshot of",
    "document": "A document with",
    "chart": "A chart showing",
    "diagram": "A diagram of",
    "logo": "A logo with",
    "drawing": "A drawing of",
}
KIND_REPEATS, MOST_WORDS, BATCH_SIZE, RATE = 2, 16, 8, 4e-4


def kind_captions(model: Captioner, kinds: Path) -> dict[str, str]:
    """By each picture's path. One whose first sentence is long, or has markup, is left out."""
    captions, prompt = {}, model.decoder.get_config()["prompt"]
    for kind, opening in OPENINGS.items():
        for path in find_images([kinds / kind]):
            ends = continuations(model.chat_model, path, prompt, opening)
            text = next((f"{opening} {end.text}" for end in ends), "")
            if re.fullmatch(r"[^#*:]+", text) and len(text.split()) <= MOST_WORDS:
                captions[str(path)] = text
    return captions


def as_sentence(caption: str) -> str:
    caption = caption.strip().rstrip(" .")
    return f"{caption[0].upper()}{caption[1:]}."


@click.command(help=__doc__)
@click.argument("start", metavar="MODEL")
@click.argument("coco")
@click.argument("kinds", type=Path)
@click.argument("out", type=Path)
def main(start: str, coco: str, kinds: Path, out: Path) -> None:
    keras.utils.set_random_seed(0)
    model = Captioner.load(start)
    if not (file := out.with_suffix(".json")).exists():
        file.write_text(json.dumps(kind_captions(model, kinds), indent=1))
    drawn = [
        Example(path, path, Path(path), (caption,), "train")
        for path, caption in json.loads(file.read_text()).items()
    ]
    examples = [*load_data(coco).split("train"), *drawn * KIND_REPEATS]

    decoder = TaggedSmolVLMDecoder.from_config(model.decoder.get_config())
    decoder.set_weights(model.decoder.get_weights())
    inputs = model.base.inputs(decoder.needs, [e.path for e in examples], model.vocabulary, "int8")
    inputs["image"] = model.base.features(examples, precision="int8")
    captions = [list(map(as_sentence, example.captions)) for example in examples]
    data = TrainingSet(inputs, captions, model.vocabulary)

    steps, trainer = data.steps(BATCH_SIZE), XETrainer(decoder)
    rates = keras.optimizers.schedules.CosineDecay(RATE / 10, steps - 5, 0, "rates", RATE, 5)
    trainer.compile(FusedAdam(rates))
    trainer.fit(data.batches(BATCH_SIZE), shuffle=False)
    learnt = record_of(examples, model.trained_on)
    replace(model, decoder=decoder, calibration=None, trained_on=learnt, folder=None).save(out)


if __name__ == "__main__":
    main()
