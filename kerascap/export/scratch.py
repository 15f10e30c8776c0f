"""The temporary folder in which an export is made and checked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from kerascap._support.startup import without_python_notices
from kerascap.errors import InputError


@contextmanager
def temporary_saved_model(archive: keras.export.ExportArchive) -> Iterator[Path]:
    """Gives the archive as a SavedModel, whose parent folder is removed afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            with without_python_notices():
                archive.write_out(str(Path(scratch, "graph")), verbose=False)
        except tf.errors.OpError as error:
            cause = error.message.rpartition(";")[2].partition("[Op:")[0].strip()
            raise InputError(
                f"The export could not be made in {Path(scratch).parent} ({cause}). Make room "
                "there, or set TMPDIR to another folder."
            ) from error
        yield Path(scratch, "graph")
