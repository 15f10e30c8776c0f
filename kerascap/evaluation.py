"""A model and a split in, captions and scores out."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerascap.caption_model import CaptionModel
from kerascap.console import warn
from kerascap.data import DataSource, checked_data
from kerascap.data.images import ImageError
from kerascap.decoding import Caption, Search
from kerascap.errors import InputError
from kerascap.manifest import find_saved_model, is_tflite
from kerascap.metrics import score_report, write_results
from kerascap.metrics.results import check_replaceable, examples_of
from kerascap.metrics.settings import ALL
from kerascap.model_folder import Description, find_model
from kerascap.paths import user_path
from kerascap.startup import start_tensorflow

if TYPE_CHECKING:
    from kerascap.captioner import Captioner


def open_model(model: str | Path, encoder_weights: str | Path | None = None) -> CaptionModel:
    """Whatever MODEL names, an export included. A .tflite file never imports TensorFlow."""
    path = user_path(model)
    lite = is_tflite(path)
    if not (lite or find_saved_model(path)):
        return open_captioner(model, encoder_weights)
    if encoder_weights:
        warn("an export has its encoder inside it, so --encoder-weights is not used.")
    if lite:
        from kerascap.lite import LiteCaptioner

        return LiteCaptioner(path)
    start_tensorflow()
    from kerascap.export import SavedModelCaptioner

    return SavedModelCaptioner(path)


def open_captioner(model: str | Path, encoder_weights: str | Path | None = None) -> "Captioner":
    """`Captioner.load` for a command: quiet, and quick to refuse a wrong or damaged folder."""
    folder = find_model(model)
    Description.read(folder)
    start_tensorflow()
    from kerascap.captioner import Captioner

    return Captioner.load(folder, encoder_weights)


def caption_files(
    model: CaptionModel, paths: Sequence[Path], search: Search
) -> Iterator[tuple[Path, Caption | InputError]]:
    """Each file with its caption or, if it cannot be read, with the reason."""
    for path in paths:
        try:
            yield path, model.describe([path], search)[0]
        except ImageError as error:
            yield path, error


def evaluate(
    model: CaptionModel,
    source: DataSource,
    split: str = "test",
    search: Search | None = None,
    protocol: str = "coco",
    results: Path | None = None,
    meteor: bool = False,
) -> dict[str, Any]:
    """Caption a split and score it. The captions go to `results`, in the COCO results format."""
    search = search or model.choose_search()
    if results:
        check_replaceable(results)
    data = checked_data(source, splits=None if split == ALL else [split])
    examples = examples_of(data, split)
    captions = [found.text for found in model.describe_examples(examples, source.features, search)]
    if results:
        write_results(results, examples, captions)
    return score_report(captions, data, split, protocol, str(search), meteor)
