import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kerascap.features.cache import Cache


def keys(numbers):
    return [hashlib.sha256(str(n).encode()).digest() for n in numbers]


def add(cache, numbers):
    cache.add(keys(numbers), np.repeat(np.array(numbers)[:, None], 3, axis=1))


def read(folder, numbers):
    cache = Cache(folder, (3,))
    return cache.table()[cache.positions(keys(numbers))].tolist()


def test_rows_are_mapped_and_stored_once(tmp_path):
    cache = Cache(tmp_path, (3,))
    add(cache, [1, 2, 2])
    add(cache, [2, 3])
    add(cache, [3])
    assert isinstance(cache.table(), np.memmap)
    assert cache.table().shape == (3, 3)
    assert read(tmp_path, [3, 1]) == [[3] * 3, [1] * 3]


@pytest.mark.parametrize(
    ("key_bytes", "row_bytes", "kept"),
    [(64, 15, 2), (64, 24, 2), (70, 24, 2), (96, 24, 3), (128, 7, 1), (0, 24, 0), (128, 0, 0)],
)
def test_a_write_cut_anywhere_keeps_whole_rows_only(tmp_path, key_bytes, row_bytes, kept):
    add(Cache(tmp_path, (3,)), [0, 1, 2, 3])
    for file, size in (("keys.bin", key_bytes), ("rows.bin", row_bytes)):
        (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:size])
    cache = Cache(tmp_path, (3,))
    assert [key in cache for key in keys(range(4))] == [n < kept for n in range(4)]
    add(cache, [9, 3, 2, 1, 0])
    assert read(tmp_path, [0, 1, 2, 3, 9]) == [[n] * 3 for n in (0, 1, 2, 3, 9)]


def test_any_changed_bit_is_noticed_and_mended_in_place(tmp_path):
    add(Cache(tmp_path, (3,)), [0, 1, 2])
    whole = (tmp_path / "rows.bin").read_bytes()
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "rows.bin").write_bytes(damaged)
        cache = Cache(tmp_path, (3,))
        assert cache.drop_damaged(keys([0, 1, 2, 2, 7])) == 1
        assert keys([place // 6])[0] not in cache
        add(cache, [0, 1, 2])
        assert (tmp_path / "rows.bin").read_bytes() == whole
        assert cache.positions(keys([0, 1, 2])).tolist() == [0, 1, 2]


def test_rows_that_lost_their_checksums_are_not_trusted(tmp_path):
    add(Cache(tmp_path, (3,)), [0, 1])
    (tmp_path / "checksums.bin").unlink()
    cache = Cache(tmp_path, (3,))
    assert cache.drop_damaged(keys([0, 1])) == 2
    add(cache, [2, 1])
    assert Cache(tmp_path, (3,)).drop_damaged(keys([1, 2])) == 0


def test_writers_at_once_lose_nothing(tmp_path):
    def write(start):
        cache = Cache(tmp_path, (3,))
        for n in range(start, start + 20):
            add(cache, [n, n + 1])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, [0, 10, 20]))
    assert read(tmp_path, range(41)) == [[n] * 3 for n in range(41)]
    assert len(Cache(tmp_path, (3,)).table()) == 41
