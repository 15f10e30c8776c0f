import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from kerascap._support.storage import staged, write_text

WRITER = """
import sys, pathlib
from kerascap._support.storage import staged
with staged(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
    (draft / "half").write_text("half")
    print(flush=True)
    input()
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def write_folder(path):
    with staged(path) as draft:
        draft.mkdir()
        (draft / "file").write_text("whole")


def test_a_draft_is_spared_while_its_writer_lives_and_removed_once_it_is_killed(tmp_path):
    command, pipe = [sys.executable, "-c", WRITER, tmp_path / "1"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        write_folder(tmp_path / "1")
        assert list(tmp_path.glob(".draft-*/half"))
        writer.kill()
    write_folder(tmp_path / "2")
    assert names(tmp_path) == ["1", "2"]


def test_a_draft_without_a_lock_is_removed_only_by_a_write_of_its_own_name(tmp_path):
    (tmp_path / ".draft-0123abcd-1").mkdir()
    (tmp_path / ".draft-20240101-notes").write_text("mine")
    write_folder(tmp_path / "1")
    assert names(tmp_path) == [".draft-20240101-notes", "1"]


def test_a_folder_takes_an_empty_ones_place_by_windows_rules(tmp_path, monkeypatch):
    def replace(source, target):
        if Path(target).is_dir():
            raise PermissionError(errno.EACCES, "Access is denied")
        os.rename(source, target)  # noqa: PTH104

    monkeypatch.setattr(os, "replace", replace)
    (tmp_path / "model").mkdir()
    write_folder(tmp_path / "model")
    with pytest.raises(OSError, match="model"):
        write_folder(tmp_path / "model")
    assert names(tmp_path) == ["model"] and names(tmp_path / "model") == ["file"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
@pytest.mark.parametrize("writer", ["text", "copytree", "safetensors"])
def test_a_write_that_finds_no_room_names_the_path_and_keeps_the_old_file(writer, tmp_path):
    import resource

    write_text(tmp_path / "big" / "file", "x" * (1 << 25))
    write_text(path := tmp_path / "out", "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, limits[1]))
    try:
        with pytest.raises(OSError, match="Make room") as caught, staged(path) as draft:
            if writer == "text":
                write_text(draft, "x" * (1 << 25))
            elif writer == "copytree":
                shutil.copytree(tmp_path / "big", draft)
            else:
                save_file({"weights": np.zeros(1 << 25, np.uint8)}, draft)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Cannot write {path} (" in str(caught.value)
    assert names(tmp_path) == ["big", "out"] and path.read_text() == "old"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named(tmp_path):
    with pytest.raises(OSError, match=r"out \(No space left"), staged(tmp_path / "out"):
        Path("/dev/full").write_text("x")
