"""Photos side by side, against one after the other."""

import threading
from contextlib import closing

import numpy as np
import pytest

from kerascap.data import load_image, sample_scenes
from kerascap.data.images import ImageError
from kerascap.encoders import load_encoder
from kerascap.litert import workers
from kerascap.litert.encoder import tower_encoder
from kerascap.litert.runner import Runner
from kerascap.litert.workers import in_turn, side_by_side


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setattr(workers, "THREADS", 2)


def each(function):
    return lambda batch: list(map(function, batch))


@pytest.mark.parametrize("count", [0, 1, 7, 8, 41])
@pytest.mark.parametrize(("take", "size"), [(in_turn, 1), (side_by_side, 1), (side_by_side, 4)])
def test_results_come_in_order_and_an_image_error_is_only_its_items(count, take, size):
    def double(n):
        if n % 6 == 0:
            raise ImageError(f"photo {n}", "is broken")
        return 2 * n

    results = list(take(each(double), range(count), size))
    assert len(results) == count
    for n, result in enumerate(results):
        if n % 6:
            assert result() == 2 * n
        else:
            with pytest.raises(ImageError, match=f"photo {n}"):
                result()


def test_a_failed_download_is_not_tried_again_for_each_item():
    tries = []

    def download(batch):
        tries.append(batch)
        raise OSError

    with pytest.raises(OSError):
        next(side_by_side(download, range(5), 4))()
    assert len(tries) == 1


def test_the_first_batch_and_the_last_are_small():
    sizes = [size() for size in side_by_side(lambda some: [len(some)] * len(some), range(40), 4)]
    assert (sizes[0], sizes[1], sizes[-1]) == (1, 4, 1)


def test_leaving_early_leaves_the_rest_undone():
    done = []
    with closing(side_by_side(each(done.append), range(100))) as results:
        next(results), next(results)
    assert 0 < len(done) <= 5


def test_a_workers_copy_gives_the_same_bits():
    random, threads = np.random.default_rng(0), set()
    weight, rows = random.normal(size=(40, 64)).astype("f4"), list(random.normal(size=(20, 3, 64)))
    run = Runner("a test", "copies", lambda graph: {"y": graph.input("x", 1, 64).dense(weight)})

    def product(x):
        threads.add(threading.current_thread())
        return run(x=x)["y"]

    found = [result() for result in side_by_side(each(product), rows)]
    assert len(threads) > 1
    np.testing.assert_array_equal(found, list(map(product, rows)))


def test_the_towers_encode_as_keras_does(small_siglip, smolvlm_folder):
    for named in ("siglip", None, 0), ("smolvlm", smolvlm_folder, 2):
        plain = load_encoder(*named)
        images = np.stack([load_image(scene, plain.size) for scene in sample_scenes(9)])
        found = tower_encoder(*named).encode(images)
        np.testing.assert_allclose(found, plain.encode(images), atol=0.02)
    assert tower_encoder("siglip", None, 2) is tower_encoder("pixels", None, 0) is None
