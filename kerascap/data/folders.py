"""Walking users' folders, and matching the image names in a caption file to what is there."""

import itertools
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from kerascap._support.console import say, warn
from kerascap.errors import InputError

IMAGE_SUFFIX = r"\.(?:jpe?g|jpe|jfif|png|webp|hei[cf]|hif|mpo|avif|jxl|gif|bmp|tiff?|p[pg]m)"
_ENDS_AS_IMAGE = re.compile(IMAGE_SUFFIX + "$", re.IGNORECASE)
_URL = re.compile(r"(?:https?|ftp|s3|gs):/+(?P<path>[^?#]*)(?P<query>[^#]*)", re.IGNORECASE)
_COCO_NAME = re.compile(r"(?:.*[/\\])?(?:COCO_[a-z]+\d*_)?([0-9]{12})(?:\.\w+)?", re.IGNORECASE)
_TEXT_SUFFIXES = {"", ".txt", ".caption", ".csv", ".tsv", ".json", ".jsonl", ".md", ".xmp", ".aae"}
# What archivers, programs, file servers and Windows keep among a user's folders.
_CLUTTER = re.compile(
    r"__macosx|__pycache__|node_modules|site-packages|@eadir|[#@]recycle|#snapshot"
    r"|@recently-snapshot|\$recycle\.bin|system volume information|lost\+found"
)
_MASK_ENDINGS = ("-masklabel", "-condlabel")  # OneTrainer's masks and conditioning images

# Path's own methods raise on a name that is too long to be a file's, as a misread cell can be.
is_file, is_folder, _exists = os.path.isfile, os.path.isdir, os.path.exists


def is_image_name(name: str) -> bool:
    return _ENDS_AS_IMAGE.search(name) is not None


def is_mask(file: Path) -> bool:
    """Whether it is a trainer's mask for a photo, or a sidecar of such a mask."""
    return image_stem(file.stem).endswith(_MASK_ENDINGS)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or _CLUTTER.fullmatch(name.lower()) is not None


def is_special(path: str | Path) -> bool:
    """Whether it is a pipe or a device under a file's name: opening it could wait for ever."""
    return not is_file(path) and not is_folder(path) and Path(path).suffix != "" and _exists(path)


def without_query(name: str) -> str:
    """A URL up to its file name. Any other name is whole: `?` and `#` may be part of it."""
    url = _URL.match(name)
    return name[: url.end("path")] if url else name


def url_address(name: str) -> str | None:
    """What tells one URL's photo from another's: all but the scheme and the fragment."""
    url = _URL.match(name)
    return url and url["path"] + url["query"]


def folded(name: str) -> str:
    """A name without the differences that people overlook: case, kinds of accent and space."""
    return unicodedata.normalize("NFKC", name).casefold()


def image_stem(name: str) -> str:
    """What stays the same when an image is moved, converted, or typed in another case."""
    return folded(_ENDS_AS_IMAGE.sub("", name.rpartition("/")[2]))


def coco_number(name: str) -> int | None:
    """The id in a COCO file's name: 42 for COCO_val2014_000000000042.jpg or 000000000042.jpg."""
    match = _COCO_NAME.fullmatch(name)
    return int(match[1]) if match else None


def walk(
    root: Path, depth: int | None = None, unread: Callable[[Path, str], object] = lambda *_: None
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, but in order, and without hidden files, clutter or pipes.

    Links are followed, unless they lead above `root`. `unread` is given each folder that cannot
    be listed and each pipe that is named like a photo, with the cause.
    """

    def failed(error: OSError) -> None:
        unread(Path(error.filename), f"this folder cannot be read ({error.strerror})")

    seen = set(map(str, Path(os.path.realpath(root)).parents))
    for place, folders, names in os.walk(root, onerror=failed, followlinks=True):
        folder = Path(place)
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        if len(folder.parts) - len(root.parts) == depth:
            folders.clear()
        folders[:] = sorted(itertools.filterfalse(is_clutter, folders))
        shown = {name for name in names if name[0] != "."}
        pipes = {name for name in shown if is_special(f"{place}/{name}")}
        for name in sorted(filter(is_image_name, pipes)):
            unread(folder / name, "a pipe or a device, not a file")
        yield folder, folders, sorted(shown - pipes)


def files_by_stem(folder: Path) -> dict[str, list[Path]]:
    """What the folder holds, by the `folded` name less its last extension."""
    files = defaultdict(list)
    with suppress(OSError):  # then its photos are reported one by one
        for file in sorted(folder.iterdir()):
            files[folded(file.stem)].append(file)
    return files


def find_images(paths: Iterable[str | Path], unread: list[Path] | None = None) -> list[Path]:
    """The paths, with each folder replaced by the images in and below it.

    Any other path is kept even if it is missing, so that one bad file does not stop the rest.
    What cannot be looked into is warned of, and added to `unread`.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if not is_folder(path):
            found.append(path)
            continue
        files = list(files_within(path, [] if unread is None else unread))
        photos = [file for file in files if is_image_name(file.name) and not is_mask(file)]
        _tell_of_others(path, files)
        if not photos:
            raise InputError(f"{path} holds no images (JPEG, PNG, WebP, HEIC and the like).")
        found += photos
    return found


def files_within(root: Path, unread: list[Path]) -> Iterator[Path]:
    """No link is followed out of `root`, since sidecars may be written beside what is found."""

    def failed(path: Path, cause: str) -> None:
        warn(f"{path}: {cause}.")
        unread.append(path)

    real = root.resolve()
    for at, folders, names in walk(root, unread=failed):
        for name in [name for name in folders if not (at / name).resolve().is_relative_to(real)]:
            folders.remove(name)
            warn(f"{at / name} is a link that leads out of {root}. To include it, name it too.")
        yield from (at / name for name in names)


def _tell_of_others(folder: Path, files: list[Path]) -> None:
    """Count the masks, and what may be photos that we cannot read, such as a camera's raw files."""
    suffixes = (file.suffix.lower() for file in files if not is_image_name(file.name))
    others = Counter(suffix for suffix in suffixes if suffix not in _TEXT_SUFFIXES)
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(5))
        say(f"{folder}: passed over {others.total():,} of its files, for their type ({kinds}).")
    if masks := [file for file in files if is_image_name(file.name) and is_mask(file)]:
        say(masks_note(folder, masks))


def masks_note(folder: Path, masks: Sequence[Path]) -> str:
    return f"{folder}: passed over the masks ({len(masks):,}), such as {masks[0].name}."


class ImageFinder:
    """Finds images below some folders, from names written on another day or another computer."""

    DEPTH = 6
    MAX_FOLDERS = 20_000  # a caption file may lie in a home folder

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = list(dict.fromkeys(roots))
        self._places: dict[str, list[Path]] = {}

    def find(self, name: str, folder: str = "") -> list[Path]:
        """The files that fit `name` best. `folder` is where the layout says it should be."""
        name = without_query(name)
        # Some downloaders decode a URL's %20, and our tables write bytes that are not UTF-8 so.
        decoded = unquote(name, errors="surrogateescape")
        return self._find(name, folder) or (self._find(decoded, folder) if decoded != name else [])

    def _find(self, name: str, folder: str) -> list[Path]:
        if folder not in self._places:
            places = (root / place for root in self.roots for place in (folder, ""))
            self._places[folder] = [place for place in dict.fromkeys(places) if is_folder(place)]
        for place in self._places[folder]:
            if is_file(path := place / name):
                return [path]
        if not (fits := self.by_stem.get(image_stem(name))):
            return self._by_number.get(name, []) if name.isdecimal() else []
        *parents, base = folded(f"{folder}/{name}").split("/")
        if is_image_name(name):
            fits = [path for path in fits if folded(path.name) == base]
        if parents[-1] in self._folder_names:  # cats/1.jpg is missing even if dogs/1.jpg is there
            fits = [path for path in fits if parents[-1] in map(folded, path.parts[:-1])]
        if len(fits) < 2:
            return fits
        shared = [len(set(parents).intersection(map(folded, path.parts[:-1]))) for path in fits]
        best = max(shared)
        return [path for path, count in zip(fits, shared, strict=True) if count == best]

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        """Every image below the roots. Built only when a name is not where it says it is."""
        index = defaultdict(list)
        for folder, names in self._folders.items():
            for name in filter(is_image_name, names):
                index[image_stem(name)].append(folder / name)
        return index

    @cached_property
    def _by_number(self) -> dict[str, list[Path]]:
        numbers = ((coco_number(stem), paths) for stem, paths in self.by_stem.items())
        return {str(number): paths for number, paths in numbers if number is not None}

    @cached_property
    def image_folders(self) -> set[Path]:
        return {at for at, names in self._folders.items() if any(map(is_image_name, names))}

    @cached_property
    def _folders(self) -> dict[Path, list[str]]:
        below = {
            os.path.realpath(folder): (folder, names)
            for root in self.roots
            for folder, _, names in itertools.islice(walk(root, self.DEPTH), self.MAX_FOLDERS)
        }
        return dict(below.values())

    @cached_property
    def _folder_names(self) -> set[str]:
        return {folded(folder.name) for folder in self._folders if folder not in self.roots}
