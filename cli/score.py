"""`kerascap score`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from kerascap._support.console import warn
from kerascap.data import SPLITS, CaptionSet
from kerascap.data.caption_set import ALL
from kerascap.errors import InputError
from kerascap.metrics.protocols import PROTOCOLS

from .options import data_options, data_source, path_option, together
from .output import print_scores

if TYPE_CHECKING:
    from kerascap.inference import SiglipScorer
    from kerascap.metrics import Objects
    from kerascap.metrics.selection import Selection

siglip_option = click.option(
    "--siglip",
    is_flag=True,
    help="Add SigLIP's score of how well each caption matches its photo. It needs the photos but "
    "no references. English only; an 813 MB download.",
)
scoring_options = together(
    click.option(
        "--split",
        type=click.Choice([*SPLITS, ALL]),
        help="The images that were captioned.  [default: test; of photos alone, all that the "
        "model did not learn from]",
    ),
    click.option(
        "--protocol",
        type=click.Choice(PROTOCOLS),
        default=PROTOCOLS[0],
        show_default=True,
        help="coco is the literature's. tutorial gives BLEU as the Keras tutorial computes it. "
        "unicode is coco without the punctuation of any script. chinese is unicode, by words and "
        "not by characters.",
    ),
    path_option(
        "--objects",
        metavar="FILE",
        help="Add CHAIR, given the objects in each image in the form of COCO's instances_*.json.",
    ),
    path_option(
        "--synonyms",
        metavar="FILE",
        help="CHAIR's words: a line for each object, with commas.  [default: ours, for COCO]",
    ),
    click.option(
        "--keep-generated",
        is_flag=True,
        help="Also score against the captions in DATA that `kerascap caption` wrote.",
    ),
    siglip_option,
)
meteor_option = click.option(
    "--meteor", is_flag=True, help="Add METEOR: English only; needs Java, kerascap[meteor]."
)


def load_objects(options: dict[str, Any]) -> "Objects | None":
    from kerascap.metrics import Objects

    if options["synonyms"] and not options["objects"]:
        raise click.UsageError("--synonyms needs --objects.")
    return Objects(options["objects"], options["synonyms"]) if options["objects"] else None


def select(data: str, results: Sequence[str], options: dict[str, Any]) -> "Selection":
    from kerascap.metrics.selection import Selection

    source = data_source(data, options)
    selection = Selection(source, options["split"], options["keep_generated"], options["siglip"])
    selection.check(results, options["objects"], options.get("meteor", False))
    return selection


def load_siglip(selection: "Selection", data: CaptionSet) -> "SiglipScorer | None":
    if not selection.siglip:
        return None
    from kerascap.inference.siglip_score import SiglipScorer, check_photos

    check_photos(data.split(selection.split))
    return SiglipScorer()


def load_results(
    paths: Sequence[str], selection: "Selection"
) -> tuple[CaptionSet, list[list[str]]]:
    """The references, and each file's captions: of the whole split, or of what `evaluate` kept."""
    from kerascap.data import checked_data, load_data
    from kerascap.data.checking import tell_of
    from kerascap.metrics.results import OtherImages, read_results, read_trained_on

    trained_on = {name for path in paths for name in read_trained_on(path)}
    source, split = selection.source, selection.split
    if selection.is_photos_alone:
        data = selection.fair(selection.photos(), trained_on)
        return data, [read_results(path, data, split) for path in paths]
    with selection.offering_siglip():
        data = whole = selection.fair(load_data(source, need_images=False), trained_on)
    try:
        captions = [read_results(path, data, split) for path in paths]
    except OtherImages as mismatch:
        try:
            data = checked_data(source, None if split == ALL else [split], quiet=True)
            data = selection.fair(data, trained_on)
            captions = [read_results(path, data, split) for path in paths]
        except InputError:
            raise mismatch from None
        unusable = len(whole.examples) - len(data.examples)
        warn(f"left out the images that cannot be used ({unusable:,}), as `evaluate` does.")
    finally:
        tell_of(data)
    return data, captions


@click.command()
@click.argument("results")
@click.argument("data")
@scoring_options
@meteor_option
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@data_options
def score(results: str, data: str, protocol: str, as_json: bool, **options: Any) -> None:
    """Score the captions in RESULTS against the references in DATA.

    RESULTS is a JSON list, or JSON Lines, of {"image_id", "caption"}, where the id is the data
    set's own or the file name. Only --siglip needs the images, and with it DATA may be a folder
    of photos alone.
    """
    from kerascap.metrics import score_report

    selection, objects = select(data, [results], options), load_objects(options)
    scored, (captions,) = load_results([results], selection)
    others = {"meteor": options["meteor"], "objects": objects}
    siglip = load_siglip(selection, scored)
    report = score_report(captions, scored, selection.split, protocol, siglip=siglip, **others)
    print_scores(report, as_json)
