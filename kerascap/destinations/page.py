"""A Markdown or HTML file that takes alt text, and keeps every other byte."""

import codecs
import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from kerascap._support.console import plain
from kerascap._support.storage import copy_access, staged
from kerascap.destinations.markup import Gap, spliced, survey
from kerascap.errors import InputError

MARKDOWN = (".md", ".markdown", ".mdown", ".mkd")
HTML = (".html", ".htm", ".xhtml")
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_DECLARED = re.compile(rb"""<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)=["']?([\w-]+)""", re.I)


class Page:
    """An InputError or an OSError if it cannot be read. Neither names the file."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_markdown = path, path.suffix.lower() in MARKDOWN
        self._bytes = path.read_bytes()
        stated = _stated_encoding(self._bytes, self.is_markdown)
        self._encoding = stated or "utf-8"
        try:
            self._text = self._bytes.decode(self._encoding, "surrogateescape")
            if "\0" in self._text or self._encoded(self._text) != self._bytes:
                raise UnicodeError
        except (UnicodeError, LookupError) as error:
            raise InputError(f"it is not text in {self._encoding}. Save it in UTF-8") from error
        # Unless the page is surely Unicode, a reference is the one safe way to write an é.
        self._is_unicode = (
            codecs.lookup(self._encoding).name.startswith("utf")
            and bool(stated or self.is_markdown or not self._bytes.isascii())
            and not re.search(r"[\udc80-\udcff]", self._text)
        )
        self.gaps, self.in_code, self.base = survey(self._text, self.is_markdown)

    def place(self, gap: Gap) -> str:
        line = self._text.count("\n", 0, gap.start) + 1
        return f"{self.path}:{line}"

    def diff(self, captions: Mapping[Gap, str]) -> Iterator[str]:
        """Its lines, with their ends, and otherwise safe to print."""
        old, new = (re.findall(r".*\n|.+", text) for text in (self._text, self._filled(captions)))
        name = plain(self.path.as_posix()).replace("\n", r"\n")
        for line in difflib.unified_diff(old, new, name, name, n=1):
            body = re.sub(r"\r?\n", "", line)
            yield plain(body) + (line[len(body) :] or "\n\\ No newline at end of file\n")

    def write(self, captions: Mapping[Gap, str]) -> None:
        """In one step, through any link, and with the file's permissions."""
        file = self.path.resolve()
        with staged(file) as draft:
            copy_access(file, draft)
            draft.write_bytes(self._encoded(self._filled(captions)))
            if file.read_bytes() != self._bytes:
                raise InputError("it was changed meanwhile. Run the command again")

    def _filled(self, captions: Mapping[Gap, str]) -> str:
        changes = {}
        for gap, caption in captions.items():
            text = gap.filling(caption)
            in_ascii = text.encode("ascii", "xmlcharrefreplace").decode()
            changes[gap.start, gap.end] = text if self._is_unicode else in_ascii
        return spliced(self._text, changes)

    def _encoded(self, text: str) -> bytes:
        return text.encode(self._encoding, "surrogateescape")


def _stated_encoding(content: bytes, markdown: bool) -> str | None:
    """As a browser takes it. A page that says UTF-16 in ASCII's letters is not in UTF-16."""
    for mark, encoding in _BOMS.items():
        if content.startswith(mark):
            return encoding
    if markdown or not (declared := _DECLARED.search(content[:1024])):
        return None
    name = declared[1].decode().lower()
    return "utf-8" if name.startswith("utf") else name
