"""Caption a large collection on Apache Beam, and write Parquet. See docs/collections.md.

    python examples/beam_captions.py 'photos/**' out/captions --model general-small \
        --direct_num_workers 2 --direct_running_mode multi_processing

Options that it does not know go to Beam.
"""

import argparse
import logging
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.io.fileio import EmptyMatchTreatment, MatchFiles
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.utils.shared import Shared

from kerascap.data.folders import is_image_name
from kerascap.data.images import ImageError
from kerascap.inference import open_model

SCHEMA = pa.schema(
    {
        "image": pa.string(),
        "caption": pa.string(),
        "confidence": pa.float32(),
        "model": pa.string(),
        "error": pa.string(),
    }
)


def count(name: str) -> None:
    beam.metrics.Metrics.counter("kerascap", name).inc()


class CaptionPhotos(beam.DoFn):
    """A row for each file. A bad photo gets an `error`, and does not fail its bundle."""

    def __init__(self, name: str) -> None:
        self.name, self.shared = name, Shared()

    def setup(self) -> None:
        # Beam makes a DoFn for each thread. Those of one process share one model.
        self.model = self.shared.acquire(self.load)

    def load(self) -> Any:
        logging.getLogger(__name__).warning("Loading %s", self.name)
        return open_model(self.name)

    def process(self, file: FileMetadata) -> Iterator[dict[str, Any]]:
        try:
            with FileSystems.open(file.path) as stream:
                photo = stream.read()
            found = self.model.describe(photo)
        except (FileNotFoundError, PermissionError) as error:  # Beam retries other errors
            yield self.row(file.path, error=error.strerror)
        except ImageError as error:
            yield self.row(file.path, error=error.cause)
        else:
            confidence = self.model.confidence(found, photo)
            yield self.row(file.path, caption=found.text, confidence=confidence)

    def row(self, path: str, **fields: Any) -> dict[str, Any]:
        count("captioned" if "caption" in fields else "failed")
        image = path.encode(errors="backslashreplace").decode()  # Parquet holds only UTF-8
        return dict.fromkeys(SCHEMA.names) | {"image": image, "model": self.name} | fields


def main() -> None:
    parser = argparse.ArgumentParser(description="Caption photos on Beam.", allow_abbrev=False)
    parser.add_argument("photos", help="a pattern, such as 'photos/**' or 'gs://bucket/**.jpg'")
    parser.add_argument("out", help="the start of the Parquet files' names")
    parser.add_argument("--model", default="general-small", help="every worker must find it")
    arguments, others = parser.parse_known_args()
    if FileSystems.match([f"{arguments.out}-*.parquet"])[0].metadata_list:
        parser.error(f"{arguments.out}-*.parquet exists. Give a new name, so that no rows mix.")
    if not FileSystems.match([arguments.photos], [1])[0].metadata_list:
        parser.error(f"no file matches {arguments.photos}. For a folder, give 'FOLDER/**'.")

    options = PipelineOptions(others)
    # Beam's own default, Prism, takes no --direct_num_workers.
    runner = options.view_as(StandardOptions).runner or "FnApiRunner"
    with beam.Pipeline(runner, options) as pipeline:
        _ = (
            pipeline
            | MatchFiles(arguments.photos, EmptyMatchTreatment.DISALLOW)
            | beam.Filter(lambda file: is_image_name(FileSystems.split(file.path)[1]))
            | beam.Reshuffle()  # or the worker that listed the files would caption them all
            | beam.ParDo(CaptionPhotos(arguments.model))
            | beam.io.WriteToParquet(arguments.out, SCHEMA, file_name_suffix=".parquet")
        )
    for counter in pipeline.result.metrics().query()["counters"]:
        if counter.key.metric.namespace == "kerascap":
            print(f"{counter.key.metric.name}: {counter.result}")


if __name__ == "__main__":
    main()
