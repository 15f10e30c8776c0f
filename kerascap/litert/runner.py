"""Running a graph that is written once, and kept in the cache."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from kerascap._support.caching import cached
from kerascap._support.console import say
from kerascap._support.last_image import LastImage
from kerascap._support.version import __version__
from kerascap.litert.graph import SIGNATURE, Graph, Tensor
from kerascap.litert.workers import BATCH, CORES, THREADS, is_worker

INT8 = True

Arrays = dict[str, np.ndarray]


class Runner:
    """`build` adds ops to a graph and names its outputs. `key` identifies them in the cache.

    Each of `side_by_side`'s workers has its own copy, and other threads take turns with one.
    """

    def __init__(self, label: str, key: str, build: Callable[[Graph], Mapping[str, Tensor]]):
        def write(file: Path) -> None:
            say(f"Converting {label} for LiteRT, once")
            graph = Graph(INT8)
            graph.write(file, build(graph))

        file = cached(f"litert/{key}-{'int8' if INT8 else 'float32'}-{__version__}.tflite", write)
        # By content, as on Windows LiteRT cannot open a path with letters outside ASCII.
        self._content, self._lock = file.read_bytes(), threading.Lock()
        self._shared, self._own = SimpleNamespace(), threading.local()

    def __call__(self, **inputs: np.ndarray) -> Arrays:
        arrays = {name: np.ascontiguousarray(x, np.float32) for name, x in inputs.items()}
        if is_worker():
            return self._copy(self._own, min(CORES // THREADS, THREADS))(**arrays)
        with self._lock:
            return self._copy(self._shared, THREADS)(**arrays)

    def _copy(self, holder: Any, threads: int) -> Callable[..., Arrays]:
        if not hasattr(holder, "run"):
            interpreter = Interpreter(model_content=self._content, num_threads=threads)
            holder.run = interpreter.get_signature_runner(SIGNATURE)
        return holder.run


class ImageRunner(Runner):
    """Of a graph from `pixels` to `features`."""

    def __init__(self, label: str, key: str, build: Callable[[Graph], Tensor]):
        super().__init__(label, key, lambda graph: {"features": build(graph)})
        self._last = LastImage[np.ndarray](BATCH)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        return self._last.get(pixels, lambda pixels: self(pixels=pixels)["features"])
