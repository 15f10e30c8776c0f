"""A site's pages, and the files that their images' addresses lead to."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from urllib.parse import unquote

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap.data.folders import files_within, is_file, is_folder
from kerascap.destinations.markup import TEMPLATE, Gap
from kerascap.destinations.page import HTML, MARKDOWN, Page
from kerascap.errors import InputError

_AT_A_ROOT = (".git", "_config.yml", "mkdocs.yml", "hugo.toml", "config.toml", "package.json")
_SERVED = ("", "static", "public", "docs")  # the folders of a root that generators serve as /
_REMOTE = re.compile(r"//|[a-z][a-z\d+.-]*:", re.IGNORECASE)
SHOWS_AS_TEXT = (
    "CommonMark shows this ![] as text. Look for a space in the path, a reference that is not "
    "defined, or HTML with no blank line after it"
)


class LeftAlone(Exception):
    """An image gets no alt text. `reason` is what it is counted under; `detail` gets it listed."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


class Site:
    """`pages` has each file once, however many links lead to it. `unread` has closed folders."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        named = [user_path(path) for path in paths]
        self._named = {_absolute(path) for path in named}
        if gone := next(filterfalse(os.path.exists, named), None):
            raise InputError(f"{gone}: no such file or folder.")
        self._within = [path.resolve() for path in named]
        self.unread: list[Path] = []
        found = [page for path in named for page in self._pages_of(path)]
        if not found:
            suffixes = ", ".join(MARKDOWN + HTML)
            raise InputError(f"Found no page. Name a site's folder, or files of {suffixes}.")
        real: dict[Path, Path] = {}
        for page in sorted(found, key=Path.is_symlink):
            real.setdefault(page.resolve(), page)
        self.pages = list(real.values())

    def _pages_of(self, path: Path) -> Iterator[Path]:
        files = files_within(path, self.unread) if is_folder(path) else [path]
        pages = [file for file in files if file.suffix.lower() in MARKDOWN + HTML]
        if not pages:
            warn(f"{path} is passed over: it is no page, and holds none.")
        for page in pages:
            if not is_file(page):
                warn(f"{page} does not lead to a file.")
            elif not any(map(page.resolve().is_relative_to, self._within)):
                warn(f"{page} is a link that leads out of {path}. To include it, name it too.")
            else:
                yield page

    def photo(self, page: Page, gap: Gap) -> Path:
        """The file that a browser would be given for this image, or LeftAlone."""
        if gap.source is None:
            raise LeftAlone("not read as an image", SHOWS_AS_TEXT)
        address = gap.source.replace("\\", "/")
        if _REMOTE.match(address) or _REMOTE.match(page.base):
            raise LeftAlone("embedded" if address.lower().startswith("data:") else "remote")
        if not address or TEMPLATE in address:
            raise LeftAlone("with an address from a template or a script")
        path = unquote(re.split("[?#]", address)[0], errors="surrogateescape").replace("\\", "/")
        path = posixpath.join(posixpath.dirname(page.base.replace(TEMPLATE, "")), path)
        for file in map(_absolute, self._places(page, gap, path)):
            if is_file(file):
                return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        raise LeftAlone("with a missing file", f"there is no file {path}")

    def _places(self, page: Page, gap: Gap, path: str) -> Iterator[Path]:
        for file in dict.fromkeys([_absolute(page.path), page.path.resolve()]):
            if path.startswith("/"):
                below = posixpath.normpath(path).lstrip("/")
                yield from (root / part / below for root in self._roots(file) for part in _SERVED)
                continue
            yield file.parent / path
            # MkDocs serves a.md as a/index.html, and rewrites only Markdown's own addresses.
            if gap.in_tag and any(is_file(root / "mkdocs.yml") for root in self._roots(file)):
                yield file.with_suffix("") / path

    def _roots(self, page: Path) -> Iterator[Path]:
        """What / may stand for, the likeliest first."""
        for folder in page.parents:
            marks = [name for name in _AT_A_ROOT if os.path.lexists(folder / name)]
            if marks or folder in self._named or folder == Path.cwd():
                yield folder
            if ".git" in marks:
                break
        if page in self._named:
            yield page.parent


def _absolute(path: Path) -> Path:
    """A browser takes .. off the address, and knows nothing of links."""
    return Path(os.path.abspath(path))  # noqa: PTH100
