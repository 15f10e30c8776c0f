"""Running a graph that is written once, and kept in the cache."""

import threading
from collections import deque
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
from kerascap.litert.workers import BATCH, CORES, THREADS, is_worker

INT8 = True
_REVISION = 2  # of the graphs, in the cache's names: raise it when one changes

Arrays = dict[str, np.ndarray]


class Runner:
    """`build` adds ops to a graph and names its outputs. `key` identifies them in the cache.

    `side_by_side`'s workers have as many copies as they use at once. Other threads share one.
    """

    def __init__(self, label: str, key: str, build: Callable[[Graph], Mapping[str, Tensor]]):
        def write(file: Path) -> None:
            say(f"Converting {label} for LiteRT, once")
            graph = Graph(INT8)
            graph.write(file, build(graph))

        precision = "int8" if INT8 else "float32"
        file = cached(f"litert/{key}-{precision}-{__version__}-{_REVISION}.tflite", write)
        # By content, as on Windows LiteRT cannot open a path with letters outside ASCII.
        self._content, self._lock = file.read_bytes(), threading.Lock()
        self._idle: deque[Callable[..., Arrays]] = deque()

    def __call__(self, **inputs: np.ndarray) -> Arrays:
        arrays = {name: np.ascontiguousarray(x, np.float32) for name, x in inputs.items()}
        if not is_worker():
            with self._lock:
                return self._shared(**arrays)
        try:
            run = self._idle.pop()
        except IndexError:
            run = self._copy(min(CORES // THREADS, THREADS))
        outputs = run(**arrays)
        self._idle.append(run)
        return outputs

    @cached_property
    def _shared(self) -> Callable[..., Arrays]:
        return self._copy(THREADS)

    def _copy(self, threads: int) -> Callable[..., Arrays]:
        interpreter = Interpreter(model_content=self._content, num_threads=threads)
        return interpreter.get_signature_runner(SIGNATURE)


class ImageRunner(Runner):
    """Of a graph from `pixels` to `features`."""

    def __init__(self, label: str, key: str, build: Callable[[Graph], Tensor]):
        super().__init__(label, key, lambda graph: {"features": build(graph)})
        self._last = LastImage[np.ndarray](BATCH)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        return self._last.get(pixels, lambda pixels: self(pixels=pixels)["features"])
