"""Where a run's features come from: an encoder, or a file that one of ours may have made."""

from collections.abc import Sequence
from pathlib import Path

from kerascap._support.console import warn
from kerascap.data import CaptionSet, Example
from kerascap.encoders import encoder_revision, find_preset
from kerascap.encoders.lookup import is_ours
from kerascap.encoders.presets import FLOAT32
from kerascap.errors import InputError
from kerascap.features import Features, read_features
from kerascap.features.examples import as_read_by, example_features
from kerascap.features.extraction import usual_precision
from kerascap.features.provenance import are_regions, come_from
from kerascap.formats.model_folder import FOREIGN, Description, EncoderSpec
from kerascap.layers.decoder import find_decoder
from kerascap.layers.pretrained import PretrainedDecoder
from kerascap.runs.corpus import PHOTOS, Corpus, photo_digests
from kerascap.runs.settings import Settings
from kerascap.text.vocabulary import PRETRAINED


class FeatureSource:
    """`data` is needed only with --features, whose file is read at once."""

    def __init__(self, settings: Settings, data: CaptionSet | None) -> None:
        self._file, self._given = settings.data.features or "", None
        self._weights = settings.weights_folder
        self.has_regions = False
        if self._file and data:
            self._examples = [*data.split("train"), *data.split("val")]
            self._given = read_features(Path(self._file), [e.name for e in self._examples])
            # With no encoder named, nothing says that the first vector is a pooled one.
            unnamed = settings.encoder in (None, FOREIGN) and len(self._given.shape) > 1
            self.has_regions = not settings.grid and (unnamed or are_regions(self._given))
            if settings.decoder and issubclass(find_decoder(settings.decoder), PretrainedDecoder):
                self.has_regions = False  # it implies its encoder

    def encoder(self, settings: Settings, init: Description | None) -> EncoderSpec:
        """What the model will say that it reads. `settings` are resolved ones."""
        name, grid = settings.encoder, settings.grid or 0
        foreign = EncoderSpec(FOREIGN, "", grid)
        if name == FOREIGN or (init and init.encoder.foreign):
            return foreign
        spec = (
            init.encoder if init else EncoderSpec(name, encoder_revision(name, self._weights), grid)
        )
        if self._given is None:
            return spec
        if (init or not self.has_regions) and self._come_from(spec, settings):
            return spec
        fault = f"features in {self._file} are not those that {name} gives for these photos"
        if settings.tokenizer == PRETRAINED:
            raise InputError(f"The {fault}, and this decoder reads no others. Drop --features.")
        warn(f"the {fault}, so this model will caption such features, and refuse photos.")
        return foreign

    def shape(self, encoder: EncoderSpec) -> tuple[int, ...]:
        """Of one image's features, before any is computed."""
        if self._given is None:
            return find_preset(encoder.name, self._weights).shape(encoder.grid)
        return self._read_by(encoder).shape

    def usual_precision(self, encoder: str, images: int) -> str:
        if self._file or encoder == FOREIGN:
            return FLOAT32
        return usual_precision(find_preset(encoder, self._weights), images)

    def features(
        self,
        encoder: EncoderSpec,
        splits: tuple[Sequence[Example], Sequence[Example]],
        shard: tuple[int, int] = (0, 1),
        precision: str = FLOAT32,
    ) -> tuple[Features, Features]:
        """Of the training images, in `precision`, and of the validation images, as in use."""
        train, val = splits
        if self._given is not None:
            both = self._read_by(encoder)
        elif precision == FLOAT32:
            both = example_features([*train, *val], encoder, self._weights, shard=shard)
        else:
            return (
                example_features(train, encoder, self._weights, shard=shard, precision=precision),
                example_features(val, encoder, self._weights, shard=shard),
            )
        return both.subset(slice(len(train))), both.subset(slice(len(train), None))

    def digests(
        self,
        settings: Settings,
        encoder: EncoderSpec,
        corpus: Corpus,
        train: Sequence[Example],
        saved: dict[str, str],
    ) -> dict[str, str]:
        """Of the photos if they alone say what the features are, else of the features.

        A run that `saved` the other kind is compared here, as far as it can be.
        """
        saved_photos = any(name.endswith(PHOTOS) for name in saved)
        if self._given is not None:
            if saved_photos and not self._come_from(encoder, settings):
                raise InputError(
                    f"This run cannot be resumed on other data: the features in {self._file} are "
                    f"not those that {encoder.name} gives for its photos. Drop --features."
                )
            return corpus.feature_digests()
        preset = find_preset(encoder.name, self._weights)
        if not (is_ours(preset) and preset.checkpoint):
            return corpus.feature_digests()
        if saved and not saved_photos and corpus.feature_digests().items() - saved.items():
            warn(
                "the features are not, to the last bit, those that this run began with. Another "
                "processor or release does that, and so does a changed photo."
            )
        return photo_digests("training", train) | photo_digests("validation", corpus.val_examples)

    def _come_from(self, encoder: EncoderSpec, settings: Settings) -> bool:
        given, unit = self._read_by(encoder), settings.normalization == "unit"
        return come_from(encoder.name, self._weights, given, self._examples, unit)

    def _read_by(self, encoder: EncoderSpec) -> Features:
        assert self._given is not None
        return as_read_by(encoder, self._given, self._file, self._weights)
