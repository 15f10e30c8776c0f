"""Running a graph that is written once, and kept in the cache."""

import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from kerascap._support.caching import cached
from kerascap._support.console import say
from kerascap._support.last_image import LastImage
from kerascap._support.version import __version__
from kerascap.litert.graph import SIGNATURE, Graph, Tensor

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
THREADS = min(_CORES or 1, 4)
INT8 = True

Arrays = dict[str, np.ndarray]


class Runner:
    """`build` adds ops to a graph and names its outputs. `key` identifies them in the cache.

    Threads that share one take turns.
    """

    def __init__(self, label: str, key: str, build: Callable[[Graph], Mapping[str, Tensor]]):
        def write(file: Path) -> None:
            say(f"Converting {label} for LiteRT, once")
            graph = Graph(INT8)
            graph.write(file, build(graph))

        file = cached(f"litert/{key}-{'int8' if INT8 else 'float32'}-{__version__}.tflite", write)
        # By content, as on Windows LiteRT cannot open a path with letters outside ASCII.
        self._interpreter = Interpreter(model_content=file.read_bytes(), num_threads=THREADS)
        self._run = self._interpreter.get_signature_runner(SIGNATURE)
        self._lock = threading.Lock()

    def __call__(self, **inputs: np.ndarray) -> Arrays:
        with self._lock:
            return self._run(**{k: np.ascontiguousarray(x, np.float32) for k, x in inputs.items()})


class ImageRunner(Runner):
    """Of a graph from `pixels` to `features`."""

    @cached_property
    def _last(self) -> LastImage[np.ndarray]:
        return LastImage()

    def features(self, pixels: np.ndarray) -> np.ndarray:
        return self._last.get(pixels, lambda pixels: self(pixels=pixels)["features"])
