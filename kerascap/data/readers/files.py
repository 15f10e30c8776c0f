"""Telling which reader reads a file."""

import re
from pathlib import Path

from kerascap.data.folders import ImageFinder, is_file, is_image_name
from kerascap.data.library import is_xmp
from kerascap.data.readers.json_files import read_json
from kerascap.data.readers.lines import read_plain
from kerascap.data.readers.rows import NotCaptions, Reading, read_text
from kerascap.data.readers.shards import SHARD_SUFFIXES, read_shard
from kerascap.data.readers.sidecars import SIDECAR_SUFFIXES
from kerascap.data.readers.table import DELIMITERS
from kerascap.data.source import DataSource
from kerascap.errors import InputError

_JSON = (".json", ".jsonl", ".jsonlines", ".ndjson", ".ldjson")
_TABLES = (".csv", ".tsv", ".tab", ".token")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_LARGE_BYTES = 20_000_000
_ARCHIVES = (".zip", ".gz", ".tgz", ".7z", ".rar")
SUFFIXES = _JSON + _TABLES + SIDECAR_SUFFIXES + _WORKBOOKS + SHARD_SUFFIXES


def read_file(file: Path, source: DataSource, finder: ImageFinder) -> Reading:
    try:
        return _read_file(file, source, finder)
    except RecursionError:  # JSON that only just parsed
        raise InputError(f"{file}: its JSON is too deeply nested. Export it again.") from None


def _read_file(file: Path, source: DataSource, finder: ImageFinder) -> Reading:
    suffix = file.suffix.lower()
    if suffix in SHARD_SUFFIXES:
        return read_shard(file, source)
    if suffix in _WORKBOOKS:
        raise NotCaptions(f"{file}: save this table as CSV (in Excel, 'CSV UTF-8'), and give that.")
    if suffix in _ARCHIVES:
        raise NotCaptions(f"{file} is an archive: unpack it, and give the folder.")
    if is_xmp(file):
        raise NotCaptions(f"{file} describes one photo. Give the folder of photos as DATA.")
    if is_image_name(file.name):
        raise NotCaptions(f"{file} is an image. DATA is a caption file, or a folder with captions.")
    large = is_file(file) and file.stat().st_size > _LARGE_BYTES
    text = read_text(file, source.encoding, _LARGE_BYTES // 100 if large else -1)
    if not text.strip(f'{DELIMITERS}" \n'):
        raise NotCaptions(f"{file} is empty{', but for separators' if text.strip() else ''}.")
    is_json = suffix in _JSON or re.match(r'\s*\[?\s*\{\s*"', text)
    if large:
        if not is_json:  # word vectors, say, are turned down on their first page
            read_plain(file, text, source, finder)
        text = read_text(file, source.encoding)
    return (read_json if is_json else read_plain)(file, text, source, finder)
