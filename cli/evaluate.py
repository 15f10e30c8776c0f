"""`kerascap evaluate`"""

from typing import Any

import click

from .model_options import model_options, open_with
from .options import data_options, data_source, path_option
from .output import print_scores
from .score import load_objects, meteor_option, scoring_options


@click.command()
@click.argument("model")
@click.argument("data")
@scoring_options
@model_options
@click.option(
    "--length-penalty",
    type=float,
    metavar="X",
    help="Beams rank by log p / length ** X.  [default: the model's]",
)
@path_option("--results", metavar="FILE", help="Also write the captions, for score and compare.")
@meteor_option
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@data_options
def evaluate(model: str, data: str, **options: Any) -> None:
    """Caption a split of DATA with MODEL, and score the captions.

    MODEL is a model folder, a run, an export, a shipped model's name, or hf://OWNER/NAME.
    """
    from kerascap.inference import evaluation

    source, objects = data_source(data, options), load_objects(options)
    opened, search = open_with(model, options)
    report = evaluation.evaluate(
        opened,
        source,
        options["split"],
        search.overridden(length_penalty=options["length_penalty"]),
        options["protocol"],
        options["results"],
        options["meteor"],
        objects,
        options["keep_generated"],
        options["siglip"],
    )
    print_scores(report, options["as_json"])
