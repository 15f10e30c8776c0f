import pytest

from kerascap.data import find_images
from kerascap.data.folders import ImageFinder
from kerascap.errors import InputError


def test_folders_give_their_images_in_order_and_files_stay(tmp_path, photos, write):
    photos("b.JPG", "a.heic", "trip/c.webp", "._b.JPG", ".thumbs/d.jpg", "__MACOSX/e.jpg")
    write("notes.txt", "no image")
    (tmp_path / "trip" / "loop").symlink_to(tmp_path)
    found = find_images([tmp_path / "absent.jpg", str(tmp_path), tmp_path / "notes.txt"])
    names = [path.relative_to(tmp_path).as_posix() for path in found]
    assert names == ["absent.jpg", "a.heic", "b.JPG", "trip/c.webp", "notes.txt"]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        find_images([tmp_path])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cats/1.jpg", ["pets/cats/1.jpg"]),
        ("C:/Users/me/Dogs/1.JPG", ["pets/dogs/1.jpg"]),
        ("1.jpg", ["pets/cats/1.jpg", "pets/dogs/1.jpg"]),
        ("2", ["pets/dogs/2.jpg"]),
        ("cats/2.jpg", []),
        ("2.png", []),
        ("caf\u00e9 9 PM.jpg", ["cafe\u0301 9\u202fPM.jpg"]),
        ("x" * 5000, []),
        ("nul\0.jpg", []),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_finding_an_image(tmp_path, photos, name, expected):
    photos("pets/cats/1.jpg", "pets/dogs/1.jpg", "pets/dogs/2.jpg", "cafe\u0301 9\u202fPM.jpg")
    assert ImageFinder([tmp_path]).find(name) == [tmp_path / path for path in expected]


def test_camera_formats_are_found_and_other_files_counted(tmp_path, photos, write, capsys):
    photos("a.HIF", "b.MPO", "c.CR3", "d.cr3")
    write("a.txt", "A dog")
    assert [path.name for path in find_images([tmp_path])] == ["a.HIF", "b.MPO"]
    assert "passed over 2 of its files, for their type (2 .cr3)" in capsys.readouterr().err
