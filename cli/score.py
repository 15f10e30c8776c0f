"""`kerascap score`"""

from typing import Any

import click

from kerascap._support.console import say, warn
from kerascap.data import SPLITS, CaptionSet
from kerascap.metrics.protocols import ALL, PROTOCOLS

from .options import data_options, data_source
from .output import print_scores

split_option = click.option(
    "--split",
    type=click.Choice([*SPLITS, ALL]),
    default="test",
    show_default=True,
    help="The images that were captioned.",
)
protocol_option = click.option(
    "--protocol",
    type=click.Choice(PROTOCOLS),
    default=PROTOCOLS[0],
    show_default=True,
    help="coco is the literature's. tutorial gives BLEU as the Keras tutorial computes it.",
)


def load_references(data: str, options: dict[str, Any]) -> CaptionSet:
    from kerascap.data import load_data

    references = load_data(data_source(data, options), need_images=False)
    for note in references.notes:
        say(note)
    if problems := references.problems:
        warn(
            f"Problems in the data: {len(problems):,} (see `kerascap check`). First: {problems[0]}"
        )
    return references


@click.command()
@click.argument("results")
@click.argument("data")
@split_option
@protocol_option
@click.option("--meteor", is_flag=True, help="Add METEOR, which needs Java and kerascap[meteor].")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@data_options
def score(
    results: str, data: str, split: str, protocol: str, meteor: bool, as_json: bool, **options: Any
) -> None:
    """Score the captions in RESULTS against the references in DATA.

    RESULTS is a JSON list of {"image_id", "caption"}, where the id is the data set's own or the
    file name. The images themselves are not needed.
    """
    from kerascap.metrics import read_results, score_report

    references = load_references(data, options)
    captions = read_results(results, references, split)
    print_scores(score_report(captions, references, split, protocol, meteor=meteor), as_json)
