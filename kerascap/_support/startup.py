"""Running TensorFlow without its notices, unless TF_CPP_MIN_LOG_LEVEL asks for log lines."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager


def wants_quiet() -> bool:
    return os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3"


@contextmanager
def without_python_notices() -> Iterator[None]:
    """For the calls that warn of TensorFlow's own deprecations, which no user can act on."""
    loggers = [logging.getLogger(name) for name in ("tensorflow", "absl") if wants_quiet()]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def start_tensorflow() -> None:
    """Import TensorFlow, for a command or a run, with its Python log limited to errors."""
    import tensorflow as tf

    if wants_quiet():
        tf.get_logger().setLevel(logging.ERROR)
