"""Where files go, and writing them so that an interruption leaves the old one or the new one."""

import errno
import os
import re
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from kerascap.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONGEST_NAME = 255  # bytes, on most file systems
_DRAFT = r"\.draft-[0-9a-f]{8}"


class NoRoomError(InputError, OSError):
    """A full disk: the user's to fix, and still an OSError to whoever catches those."""


def cache_folder() -> Path:
    """Downloads and features live here: $KERASCAP_CACHE, or the system's cache folder."""
    return Path(os.environ.get("KERASCAP_CACHE") or platformdirs.user_cache_dir("kerascap"))


def check_writable(path: Path, option: str) -> None:
    """Refuse, before any work, a `path` whose folder cannot be made or written to."""
    try:
        tempfile.TemporaryFile(dir=next(f for f in path.absolute().parents if f.exists())).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Give another name with {option}."
        ) from error


@contextmanager
def naming_full_disk(path: Path, way_out: str = "write to another disk") -> Iterator[None]:
    """Turn a full disk into an error that names `path`.

    A failed `write` names no file, and libraries pass on only its text, in errors of their own.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        for code in _NO_ROOM:
            if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
                final = re.sub(f"{_DRAFT}-", "", str(path))  # it may lie in another's draft
                message = f"Cannot write {final} ({os.strerror(code)}). Make room, or {way_out}."
                raise NoRoomError(message) from error
        raise


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a hidden name beside `path` to write a file or a folder to, then rename it to `path`.

    A file replaces the old one in one step; a folder needs `path` to be absent or empty.
    Nothing is left behind on an error, and what a killed process left there is removed.
    """
    _remove_abandoned_drafts(path)
    with _draft_of(path) as draft:
        yield draft


def write_text(path: Path, text: str) -> None:
    """As `staged`, but without listing the folder, which may get a file for each of its photos."""
    with _draft_of(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def rewrite(path: Path, content: bytes) -> None:
    """As `write_text`, for a file that may be another program's. See `copy_access`."""
    with _draft_of(path) as draft:
        if path.exists():
            copy_access(path, draft)
        draft.write_bytes(content)


def copy_access(path: Path, draft: Path) -> None:
    """Make `draft` empty, with the owner and permissions of the file that it will replace.

    A read-only file is a PermissionError, also for root, as whom containers often run.
    """
    status = path.stat()
    if not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only")
    draft.touch(0o600)
    if sys.platform != "win32":
        with suppress(OSError):  # a member can keep the group, but only root the owner
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    with suppress(OSError):  # a memory card has no permissions
        shutil.copystat(path, draft)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    stem = f".draft-{uuid.uuid4().hex[:8]}"
    fits = len(os.fsencode(f"{stem}-{path.name}")) <= _LONGEST_NAME
    draft = path.with_name(f"{stem}-{path.name if fits else path.suffix}")
    with naming_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path.parent / stem):
            try:
                yield draft
                for file in draft.rglob("*") if draft.is_dir() else [draft]:
                    if file.is_file():
                        with file.open("r+b") as stream:
                            os.fsync(stream.fileno())
                if draft.is_dir() and path.is_dir():
                    path.rmdir()  # Windows renames onto no folder, not even an empty one
                draft.replace(path)
            finally:
                remove(draft)


@contextmanager
def _locked(stem: Path) -> Iterator[None]:
    """A draft's lock ends with its process, which tells a live draft from an abandoned one."""
    file = Path(f"{stem}.lock")
    with FileLock(file, blocking=False) as lock:
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):  # on Windows, while another process tries the lock
                file.unlink()


def _remove_abandoned_drafts(path: Path) -> None:
    """Those of `path`, and any other that has a lock file: a user's own files have none."""
    ours = re.compile(rf"({_DRAFT})(\.lock|-{re.escape(path.name)})")
    found = (ours.fullmatch(entry.name) for entry in path.parent.glob(".draft-*"))
    for stem in {match[1] for match in found if match}:
        with suppress(OSError), _locked(path.parent / stem):  # else it is live, or another user's
            for draft in path.parent.glob(f"{stem}-*"):
                remove(draft)


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there. Of a link, only the link goes."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
