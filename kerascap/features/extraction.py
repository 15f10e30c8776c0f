"""Image files in, features out: each image is encoded once and then read from the cache."""

import shutil
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from rich import filesize

from kerascap import encoders
from kerascap._support.console import duration, progress, say, warn
from kerascap._support.storage import cache_folder
from kerascap.data.digests import file_digest, file_digests, pixel_key
from kerascap.data.images import load_image
from kerascap.encoders.presets import FLOAT32, INT8, PRECISIONS, Preset
from kerascap.encoders.revisions import features_key
from kerascap.errors import InputError
from kerascap.features.cache import CHECKSUM_BYTES, KEY_BYTES, Cache
from kerascap.features.table import Features

if TYPE_CHECKING:
    from kerascap.encoders import Encoder
    from kerascap.encoders.litert import LiteEncoder
    from kerascap.litert.encoder import TowerEncoder

    AnyEncoder = Encoder | LiteEncoder | TowerEncoder

# Raise this when the files' layout, the preprocessing or a network's output changes.
_VERSION = 2
_CHUNK = 32  # images encoded between two writes
_LOADERS = 4  # few, as each may hold a decoded phone photo
# With fewer to encode, converting for LiteRT takes longer than it saves.
_LITERT_PIXELS = 300 * 224 * 224


def extract_features(
    paths: Sequence[str | Path],
    encoder: Any,
    weights: Path | None = None,
    grid: int = 0,
    shard: tuple[int, int] = (0, 1),
    precision: str = FLOAT32,
) -> Features:
    """The features of every image, in order. The encoder is built only if some are not cached.

    `shard` is (index, count), for workers that all call this with the same paths. Each encodes its
    own share, then whatever it still finds missing. None waits for another, so they need not share
    a cache folder, though only then do they save time.

    The `precision` "int8" is faster and rougher, and has a cache of its own.
    """
    index, count = shard
    if not 0 <= index < count:
        raise ValueError(f"shard must be (index, count) with 0 <= index < count, not {shard}")
    if precision not in PRECISIONS:
        raise ValueError(f"precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    encoder = encoders.encoder_name(encoder)
    shape = encoders.find_preset(encoder, weights).shape(grid)
    folder = _folder(encoder, weights, grid, precision)
    with _cache_errors(folder):
        keys = list(map(pixel_key, paths, file_digests(paths)))
        cache = Cache(folder, shape)
        if damaged := cache.drop_damaged(keys):
            warn(
                f"{folder}: the features of {damaged:,} of these images are damaged. "
                "They will be computed again."
            )
        files = dict(zip(keys, paths, strict=True))
        order = _share_first(list(files), index, count)
        while missing := [key for key in order if key not in cache]:  # again if it was deleted
            _check_space(cache, len(missing))
            todo = [files[key] for key in missing]
            model = _quickest((encoder, weights, grid), todo, folder, precision)
            with _alone(folder / f"share-{index}-of-{count}.lock") as alone:
                # A second run on the same images starts from the far end, to meet the first.
                wanted = {key: files[key] for key in missing[:: 1 if alone else -1]}
                fill(cache, model, wanted, precision == INT8)
        return Features(cache.table(), cache.positions(keys))


def usual_precision(preset: Preset, images: int) -> str:
    """For a training split of that many images."""
    import tensorflow as tf

    pays = images * preset.size**2 >= _LITERT_PIXELS and not tf.config.get_visible_devices("GPU")
    return preset.precision if pays else FLOAT32


def count_uncached(
    paths: Sequence[Path], encoder: str, weights: Path | None, grid: int, precision: str = FLOAT32
) -> int:
    """How many of these images `extract_features` would have to encode."""
    folder = _folder(encoder, weights, grid, precision)
    with _cache_errors(folder):
        cache = Cache(folder, encoders.find_preset(encoder, weights).shape(grid))
        return sum(key not in cache for key in set(map(pixel_key, paths, file_digests(paths))))


def _folder(encoder: str, weights: Path | None, grid: int, precision: str) -> Path:
    """One for each set of features, under a name that every file system takes."""
    name = f"{features_key(encoder, weights, grid)}-grid{grid}-v{_VERSION}"
    return cache_folder() / "features" / (name if precision == FLOAT32 else f"{name}-{precision}")


def _quickest(
    named: tuple[str, Path | None, int], paths: list[str | Path], folder: Path, precision: str
) -> "AnyEncoder":
    """The encoder or a copy for LiteRT, whichever encodes these images into `folder` soonest."""
    from kerascap.litert.encoder import tower_encoder

    if precision == INT8 and (tower := tower_encoder(*named)):
        return tower
    encoder = encoders.load_encoder(*named)
    if precision != INT8 and len(paths) * encoder.size**2 < _LITERT_PIXELS:
        return encoder
    from kerascap.encoders.litert import fastest, quantized

    images = np.stack([load_image(path, encoder.size) for path in paths[:2]])
    if precision == INT8:
        return quantized(encoder, images)
    return fastest(encoder, cache_folder() / "litert" / f"{folder.name}.tflite", images)


def fill(
    cache: Cache,
    encoder: "AnyEncoder",
    files: dict[bytes, str | Path],
    draft: bool = False,
) -> None:
    """Encode the files into the cache, passing over those that another process adds meanwhile.

    `draft` is `load_image`'s. What it changes is far less than int8's rounding.
    """
    label = f"Encoding images with {encoder.preset_name}"
    started, done, estimated = time.monotonic(), 0, False
    chunks = _load_ahead(cache, files, encoder.size, draft)
    with progress(label, len(files)) as advance, closing(chunks):
        for keys, images, reached in chunks:
            cache.add(keys, encoder.encode(images))
            advance(reached - done)
            done, elapsed = reached, time.monotonic() - started
            if not estimated and elapsed > 5 and done < len(files):
                left = duration(elapsed * (len(files) - done) / done)
                say(f"{label}: about {left} left. This is done once, and kept in {cache.folder}")
                estimated = True


def _load_ahead(
    cache: Cache, files: dict[bytes, str | Path], size: int, draft: bool
) -> Generator[tuple[list[bytes], np.ndarray, int], None, None]:
    """Chunks of (keys, uint8 [images, size, size, 3], files passed so far).

    The next chunk is decoded while the caller encodes this one.
    """

    def load(key: bytes) -> np.ndarray:
        image = load_image(files[key], size, draft)
        if pixel_key(files[key], file_digest(files[key])) != key:
            raise InputError(f"{files[key]}: changed while it was being read. Run this again.")
        return image

    def start() -> list[tuple[int, bytes, Future]]:
        return [(n, key, pool.submit(load, key)) for n, key in islice(wanted, _CHUNK)]

    wanted = ((n, key) for n, key in enumerate(files, start=1) if key not in cache)
    pool = ThreadPoolExecutor(_LOADERS)
    try:
        cache.refresh()
        following = start()
        while chunk := following:
            following = start()
            if images := {key: job.result() for _, key, job in chunk if key not in cache}:
                yield list(images), np.stack(list(images.values())), chunk[-1][0]
    finally:
        pool.shutdown(cancel_futures=True)


def _share_first(keys: list[bytes], index: int, count: int) -> list[bytes]:
    """This worker's share, then the others' shares, each from the end its owner reaches last."""
    others = (keys[(index + step) % count :: count] for step in range(1, count))
    return keys[index::count] + [key for share in others for key in reversed(share)]


@contextmanager
def _alone(path: Path) -> Iterator[bool]:
    """Hold the lock if it is free, and say whether it was."""
    lock = FileLock(path, blocking=False)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _check_space(cache: Cache, images: int) -> None:
    cache.folder.mkdir(parents=True, exist_ok=True)
    needed = images * (cache.row_bytes + KEY_BYTES + CHECKSUM_BYTES)
    free = shutil.disk_usage(cache.folder).free
    if needed > free:
        raise OSError(
            f"{filesize.decimal(needed)} are needed and {filesize.decimal(free)} are free"
        )


@contextmanager
def _cache_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot keep features here ({error.strerror or error}). Make room, "
            "or set KERASCAP_CACHE to another folder. What was finished is kept."
        ) from error
