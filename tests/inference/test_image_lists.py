import gzip
import io
import os
import pickle
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from kerascap.data.images import ImageError, load_image
from kerascap.formats import Caption, Search
from kerascap.inference.base import BaseCaptioner


class Brightness(BaseCaptioner):
    """It reads each image twice, as a decoder with a further input does, and refuses level 13."""

    search, image_size = Search(), 4

    def __init__(self):
        self.batches = []

    def choose_search(self, beam=None, lookahead=None):
        return self.search

    def describe_images(self, images, search):
        levels = [load_image(image, 4).max() & load_image(image, 2).max() for image in images]
        if 13 in levels:
            raise ImageError("The image", "unlucky")
        self.batches.append(len(images))
        return [Caption(f"level {level}", -1.0) for level in levels]


def png(level):
    Image.new("L", (8, 8), level).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def piped(content):
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    return os.fdopen(reading, "rb")


def written(file, content):
    file.write(content)
    return file


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.png", content)
    return zipfile.ZipFile(stream).open("a.png")


@pytest.mark.parametrize(
    "opened",
    [
        io.BytesIO,
        piped,
        zipped,
        lambda content: written(io.BytesIO(), content),
        lambda content: written(tempfile.SpooledTemporaryFile(), content),  # noqa: SIM115
        lambda content: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(content))),
    ],
)
def test_a_file_object_is_one_image_and_stays_open(opened):
    with opened(png(7)) as one, opened(png(9)) as other, opened(png(5)) as third:
        assert Brightness().caption(one) == "level 7"
        assert Brightness().caption([other, png(3)]) == ["level 9", "level 3"]
        assert load_image(third).max() == 5
        assert not one.closed


def test_a_file_stays_where_it_was_and_can_be_given_again():
    (file := io.BytesIO(png(7))).seek(5)
    assert Brightness().caption([file, file]) == ["level 7"] * 2
    assert file.tell() == 5


def test_the_members_of_a_streamed_archive_are_read_as_they_pass():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for level in (1, 2, 3):
            (member := tarfile.TarInfo(f"{level}.png")).size = len(png(level))
            archive.addfile(member, io.BytesIO(png(level)))
    with piped(stream.getvalue()) as pipe, tarfile.open(fileobj=pipe, mode="r|") as archive:
        found = Brightness().caption(archive.extractfile(member) for member in archive)
    assert found == ["level 1", "level 2", "level 3"]


def test_a_file_that_gives_no_image_is_named_with_the_cause(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(7)[:45])
    model = Brightness()
    with path.open() as text, pytest.raises(ImageError, match=r'a\.png: .*binary mode, "rb"'):
        model.caption(text)
    with path.open("rb") as file, pytest.raises(ImageError, match=r"a\.png: damaged"):
        model.caption(file)
    with pytest.raises(ImageError, match=r"a\.png: cannot be read .*closed file"):
        model.caption(file)
    with piped(png(7)) as pipe, pytest.raises(ImageError, match="already been read"):
        model.caption([pipe, pipe])


def test_bad_images_keep_their_places_and_the_rest_are_one_batch(tmp_path):
    model = Brightness()
    images = [png(1), tmp_path / "absent.jpg", None, b"text", np.zeros((4, 4)), png(2)]
    found = model.caption(images, return_exceptions=True)
    assert (found[0], found[-1], model.batches) == ("level 1", "level 2", [2])
    assert [error.name for error in pickle.loads(pickle.dumps(found[1:-1]))] == [
        str(tmp_path / "absent.jpg"),
        *(f"The image at index {index}" for index in (2, 3, 4)),
    ]
    assert model.describe(b"text", return_exceptions=True).cause.startswith("not an image")
    assert model.describe(png(1), return_exceptions=True) == Caption("level 1", -1.0)
    assert model.caption([], return_exceptions=True) == []


def test_an_image_that_only_the_model_refuses_loses_no_other():
    first, error, last = Brightness().caption([png(1), png(13), png(2)], return_exceptions=True)
    assert (first, str(error), last) == ("level 1", "The image at index 1: unlucky", "level 2")


@pytest.mark.parametrize("bad", [b"text", None, png(13)])
def test_by_default_a_bad_image_is_raised_with_its_index(bad):
    with pytest.raises(ImageError, match=r"^The image at index 1: "):
        Brightness().caption([png(1), bad, png(2)])
