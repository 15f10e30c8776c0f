"""The features of a data set's images, as a given model needs them."""

from collections.abc import Sequence
from pathlib import Path

from kerascap.data import Example
from kerascap.encoders import encoder_revision, find_preset
from kerascap.errors import InputError
from kerascap.features import Features, extract_features, read_features
from kerascap.formats.model_folder import EncoderSpec


def example_features(
    examples: Sequence[Example],
    encoder: EncoderSpec,
    weights: Path | None = None,
    file: str | None = None,
    shard: tuple[int, int] = (0, 1),
    or_pooled: bool = False,
) -> Features:
    """From the .npz `file` if there is one; else from the cache, encoding what it lacks.

    With `or_pooled`, the file may leave out the grid.
    """
    if not file:
        encoder.check_revision(encoder_revision(encoder.name, weights))
        paths = [example.path for example in examples]
        return extract_features(paths, encoder.name, weights, encoder.grid, shard)
    features = read_features(Path(file), [example.name for example in examples])
    expected = find_preset(encoder.name).shape(encoder.grid)
    if features.shape != expected and not (or_pooled and features.shape == expected[-1:]):
        raise InputError(
            f"{file} has features of shape {list(features.shape)}, but {encoder.name} gives "
            f"{list(expected)}. Check --encoder and --grid."
        )
    return features
