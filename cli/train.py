"""`kerascap train`"""

from functools import reduce
from pathlib import Path
from typing import Any

import click

from kerascap._support.console import say
from kerascap._support.parts import REWARDS
from kerascap._support.paths import user_path
from kerascap.errors import InputError
from kerascap.formats.search import Search
from kerascap.runs.defaults import BFLOAT16_IMAGES, CRITIC_EPOCHS, DEFAULTS, POOLED_DECODER
from kerascap.runs.run_folder import SETTINGS, Run, default_folder
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import (
    changed,
    flat,
    for_other_data,
    read_flags,
    saved_settings,
    trust_parts,
)
from kerascap.runs.tf_config import worker_shard

from .model_options import trust_code_option, weights_option
from .options import data_options, given, path_option
from .setting_options import setting

# The parts' own defaults are in their classes, which --help does not import, as they need
# TensorFlow. A test holds these to them.
OWN_DEFAULTS = {
    "grid": "8 for attention, 4 for transformer, 16 for smolvlm, else 0",
    "epochs": "8 for merge, 1 for smolvlm, else 6",
    "learning_rate": "0.001 for transformer, 0.001 for smolvlm, else 0.002",
    "label_smoothing": "0.1 for attention, else 0.0",
    "rl_epochs": "1 for smolvlm, 3 for ppo, else 7",
    "batch_size": "8 for smolvlm, else 20",
}
BASELINES = "reinforce: moving-average or none; scst: leave-one-out or greedy; ppo: group or value"


@click.command()
@click.argument("data", required=False)
@click.option("--out", metavar="RUN", help="The run's folder.  [default: runs/NAME]")
@click.option("--resume", is_flag=True, help="Go on from the run's last checkpoint, if it has one.")
@path_option("--config", metavar="FILE", help="A run's settings.json. Flags override it.")
@setting("init", "Start from this model.", metavar="MODEL")
@trust_code_option
@data_options
@setting("encoder", "The frozen image encoder.", default=f"{DEFAULTS['encoder']}; pixels for demo")
@weights_option
@setting(
    "encoder_precision",
    "In which the training images are encoded. int8 is faster on a CPU.",
    default="int8 for hundreds of images on a built-in transformer, else float32",
)
@setting(
    "grid",
    "Also extract an N x N grid of features.",
    default=f"{OWN_DEFAULTS['grid']}; but at most the encoder's map",
)
@setting("normalization", "How features are scaled.", default="the encoder's")
@setting(
    "decoder",
    "The network that writes captions.",
    default=f"{DEFAULTS['decoder']}; {POOLED_DECODER} for demo, or with no grid",
)
@setting(
    "tokenizer",
    "Words with their case and punctuation; or lower-case words, or pieces of those.",
    default="cased, or the decoder's own",
)
@setting("min_count", "Learn words seen this often.", "by the data's size")
@setting("epochs", "Cross-entropy epochs; a small set gets more.", OWN_DEFAULTS["epochs"])
@setting(
    "learning_rate",
    "The peak rate of cross-entropy.",
    default=f"{OWN_DEFAULTS['learning_rate']}; with --init, by the data",
)
@setting(
    "image_rate_share",
    "The share of each rate at which the layers that read the image learn.",
    default="1; with --init, by the data",
)
@setting(
    "replay_weight",
    "Weight of the KL divergence from the --init model on other images, so that it forgets less.",
    default="by the data",
)
@setting(
    "label_smoothing",
    "The share of each cross-entropy target that is spread over all words.",
    default=OWN_DEFAULTS["label_smoothing"],
)
@setting("method", "What follows cross-entropy; xe for nothing.")
@setting(
    "reward",
    f"One of {', '.join(REWARDS)} or module:name; or a sum: cider=1,embedding=0.5.",
    metavar="SPEC",
)
@setting(
    "objects", "What is in each image, as in COCO's instances file: for chair.", metavar="FILE"
)
@setting("baseline", f"{BASELINES}.", "the first", metavar="NAME")
@setting("samples", "Captions sampled for each image.")
@setting("xe_weight", "Weight of a cross-entropy term beside the reward.")
@setting(
    "kl_weight",
    "Weight of the KL divergence from the model that RL starts from, which anchors it.",
    default="0, or the reward's own",
)
@setting("unlabelled", "Photos without captions, which only RL learns from.", metavar="FOLDER")
@setting("rl_epochs", "Epochs of --method.", OWN_DEFAULTS["rl_epochs"])
@setting("rl_learning_rate", "The peak rate of RL.")
@setting(
    "value_epochs",
    "Epochs of fitting a value network, for a critic or lookahead.",
    default=f"{CRITIC_EPOCHS} for a critic, else 0",
)
@setting("embedding_epochs", "Epochs of fitting the embedding reward.")
@setting("batch_size", "Images a step, over all devices.", OWN_DEFAULTS["batch_size"])
@setting("patience", "End a stage after N epochs with no better validation score.", "4 or more")
@setting("max_length", "Tokens at which a new caption is cut.", "enough for 99% of captions")
@setting("beam", "The model's default beam size.", Search.beam)
@click.option(
    "--choose-search/--keep-search",
    default=None,
    help="Whether validation chooses between greedy and beam search, along with the epoch.  "
    "[default: choose, unless --beam is given]",
)
@setting("length_penalty", "Beams rank by log p / length ** X.", Search.length_penalty)
@click.option(
    "--block-repeats/--allow-repeats",
    default=None,
    help="Whether its searches rule out a word twice in a row, and a trigram twice.  [default: "
    "block, unless over 5% of the captions have one]",
)
@setting(
    "precision",
    "In which a training step multiplies. Trained weights stay float32.",
    default=f"bfloat16 if the processor has it, for smolvlm or {BFLOAT16_IMAGES:,} photos or more",
)
@setting("seed", "The same seed gives the same model.")
@setting("strategy", "One device, all of this machine's, or the workers in TF_CONFIG.")
def train(
    out: str | None, resume: bool, config: str | None, trust_code: bool, **flags: Any
) -> None:
    """Train a model: cross-entropy, then reinforcement learning.

    DATA is a folder or a caption file. `flickr8k` downloads that set; `demo`, the default, is
    built-in scenes of coloured shapes. A folder of photos without captions needs --init MODEL
    --reward siglip, and has defaults of its own. A module:Name is a part of your own, from a module
    in the working directory or on PYTHONPATH.
    """
    # Flags override the file; on a resume, whatever neither gives is as the run saved it.
    from_file = for_other_data(read_flags(Path(config)), flags["data"]) if config else {}
    layers = [from_file, given(flags)]
    settings = reduce(changed, layers, Settings())
    if settings.strategy == "multi-worker" and not out:
        raise InputError("--strategy multi-worker needs an --out that all workers can read.")
    folder = user_path(out) if out else default_folder(settings.data.data, resume)
    if resume and (folder / SETTINGS).is_file():
        trust_parts(flat(settings))
        saved = saved_settings(folder / SETTINGS, trust_code)
        settings = changed(saved, _asked_for(settings, layers))
    was_finished, chief = Run(folder).state.finished, worker_shard(settings.strategy)[0] == 0
    if chief:
        Run(folder).check_free(resume)  # before TensorFlow's seconds of starting

    from kerascap import runs

    from .conclusion import conclude

    try:
        run = runs.train(settings, folder, resume, trust_code=trust_code)
    except KeyboardInterrupt:
        say(f"\nStopped. To go on, run the same command with --out {folder} --resume")
        raise SystemExit(130) from None
    if chief and not was_finished:
        conclude(run, settings.data, settings.encoder_weights)


def _asked_for(settings: Settings, layers: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that were given, with their paths in the form in which a run saves them."""
    values = flat(settings.absolute())
    return {name: values[name] for layer in layers for name in layer if values[name] is not None}
