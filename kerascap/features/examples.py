"""The features of a data set's images, as a given model needs them."""

from collections.abc import Sequence
from pathlib import Path

from kerascap.data import Example
from kerascap.encoders import encoder_revision, find_preset
from kerascap.encoders.presets import FLOAT32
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
    precision: str = FLOAT32,
) -> Features:
    """From the .npz `file` if there is one; else from the cache, encoding what it lacks.

    With `or_pooled`, the file may leave out the grid.
    """
    if not file:
        encoder.check_reads_photos()
        encoder.check_revision(encoder_revision(encoder.name, weights))
        paths = [example.path for example in examples]
        return extract_features(paths, encoder.name, weights, encoder.grid, shard, precision)
    features = read_features(Path(file), [example.name for example in examples])
    return as_read_by(encoder, features, file, weights, or_pooled)


def as_read_by(
    encoder: EncoderSpec,
    features: Features,
    file: str,
    weights: Path | None = None,
    or_pooled: bool = False,
) -> Features:
    """The `features` of `file` as a model on `encoder` reads them, if they have its shape."""
    if encoder.foreign and not encoder.grid:
        return features.as_regions() if len(features.shape) > 1 else features
    width = features.shape[-1] if encoder.foreign else find_preset(encoder.name, weights).width
    expected = (1 + encoder.grid**2, width) if encoder.grid else (width,)
    if features.shape != expected and not (or_pooled and features.shape == (width,)):
        source = f"--grid {encoder.grid} needs" if encoder.foreign else f"{encoder.name} gives"
        raise InputError(
            f"{file} has features of shape {list(features.shape)}, but {source} {list(expected)}. "
            "Check --encoder and --grid, or leave both out for features of another network."
        )
    return features
