"""Running TensorFlow and LiteRT without their log lines."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_REDIRECTING = threading.RLock()  # else one thread would restore what another had redirected


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what goes to file descriptor 2, unless TF_CPP_MIN_LOG_LEVEL asks for log lines.

    Native libraries write notices there whatever that variable says.
    """
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        yield
        return
    with _REDIRECTING:
        sys.stderr.flush()
        stderr = os.dup(2)
        try:
            with open(os.devnull, "w") as sink:  # noqa: PTH123
                os.dup2(sink.fileno(), 2)
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)


@cache
def start_tensorflow() -> None:
    """Import TensorFlow and find its devices, quietly."""
    with silenced():
        import tensorflow as tf

        tf.config.list_physical_devices()
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        tf.get_logger().setLevel(logging.ERROR)
