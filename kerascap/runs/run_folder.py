"""A run's folder. Nothing here imports TensorFlow.

Checkpoints are written under new names, and run.json, replaced in one step, says which ones
count. So whenever a run is stopped, the last state that it names is whole.
"""

import json
import math
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock

from kerascap._support.storage import staged, write_text
from kerascap.errors import InputError
from kerascap.formats.model_folder import RUN_SETTINGS, RUN_STATE
from kerascap.formats.versions import read_as, stamped
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import read_settings

SETTINGS, HISTORY, _LOCK, _CHECKPOINTS = RUN_SETTINGS, "history.jsonl", ".lock", "checkpoints"
# What a finished run keeps of each role in `RunState.files`.
PUBLISHED = {"best": "model", "xe": "model-xe", "last": "model-last", "trained": "model-trained"}

Writer = Callable[[Path], None]


@dataclass
class RunState:
    """Attributes:
    data: digests of what the run learns from, for a resume to compare.
    files: a path within the run for each role: those of PUBLISHED, start, embedding, trainer,
        and xe_best, for XE's best epoch while the start is better.
    best: the history's record of the best checkpoint.
    step: how far the trainer's checkpoint is into the epoch under way.
    val_ciders: each validation image's CIDEr, for the roles start and best. A run without a
        start has its best XE epoch's there. Under top are those of the highest-scoring epoch.
    xe_epoch: the one that RL starts from, if the run has recorded it.
    """

    data: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)
    stages_done: list[str] = field(default_factory=list)
    commits: int = 0
    finished: bool = False
    step: int = 0
    val_ciders: dict[str, list[float]] = field(default_factory=dict)
    xe_epoch: int = 0

    @property
    def has_learnt(self) -> bool:
        """Whether there is a checkpoint, to which a resume must be true."""
        return bool(self.history or self.step)

    @property
    def validated(self) -> list[dict[str, Any]]:
        """The records of the models among which the run chooses."""
        return [record for record in self.history if {"val_cider", "val_score"} & record.keys()]

    def records(self, stage: str) -> list[dict[str, Any]]:
        return [record for record in self.history if record["stage"] == stage]


def deciding_cider(record: Mapping[str, Any]) -> float:
    """CIDEr under the model's own search, else under greedy."""
    return record.get("val_search_cider", record.get("val_cider", 0.0))


def deciding_score(record: Mapping[str, Any]) -> float:
    """What chooses the best checkpoint: that CIDEr, plus a `Judge`'s score if the run has one."""
    if record.get("val_disqualified"):
        return -math.inf
    return record.get("val_score", deciding_cider(record))


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.reload()

    def reload(self) -> None:
        path = self.folder / RUN_STATE
        self.state = read_as(RunState, path.read_bytes(), path) if path.exists() else RunState()

    @property
    def saved(self) -> Settings:
        """What it runs with."""
        return read_settings(self.folder / SETTINGS)

    def path(self, role: str) -> Path:
        return self.folder / self.state.files[role]

    def check_free(self, resume: bool) -> None:
        """Refuse a folder in which something could be overwritten."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"--out {self.folder} is a file. Give a new folder.")
        names = _visible(self.folder)
        if names and not ({SETTINGS} == names or RUN_STATE in names):
            raise InputError(f"--out {self.folder} holds other files. Give a new or empty folder.")
        if names and not resume:
            raise InputError(
                f"{self.folder} already holds a run. Add --resume, or give another --out."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other runs. The system lets go when the process dies."""
        existed = self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / _LOCK, timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another run is using {self.folder}. Give another --out.") from None
        try:
            self.reload()
            yield
        finally:
            lock.release()
            if not existed and not _visible(self.folder):
                shutil.rmtree(self.folder)

    def commit(self, writers: Mapping[str, Writer] | None = None) -> None:
        """Have each writer save a new file for its role, then make `state` the run's state."""
        self.state.commits += 1
        for role, write in (writers or {}).items():
            name = f"{_CHECKPOINTS}/{role}-{self.state.commits}"
            _remove(self.folder / name)  # left by an attempt that stopped before its commit
            with staged(self.folder / name) as draft:
                write(draft)
            self.state.files[role] = name
        state = stamped(asdict(self.state), writer=False)
        write_text(self.folder / RUN_STATE, json.dumps(state, indent=1) + "\n")
        self.tidy()

    def tidy(self) -> None:
        """Bring the history up to the state, and delete the checkpoints that it does not name."""
        lines = "".join(json.dumps(record) + "\n" for record in self.state.history)
        write_text(self.folder / HISTORY, lines)
        kept = {self.folder / name for name in self.state.files.values()}
        for path in [*self.folder.glob(f"{_CHECKPOINTS}/*"), *self.folder.glob(".draft-*")]:
            if path not in kept:
                _remove(path)
        if self.state.finished:
            _remove(self.folder / _CHECKPOINTS)

    def finish(self) -> None:
        """Give the models their lasting names, and drop what only a resume needs."""
        files = {role: name for role, name in PUBLISHED.items() if role in self.state.files}
        for role, name in files.items():
            _remove(self.folder / name)
            with staged(self.folder / name) as draft:
                shutil.copytree(self.path(role), draft)
        self.state.files, self.state.finished = files, True
        self.commit()


def default_folder(data: str, resume: bool) -> Path:
    """runs/NAME, or runs/NAME-2 and so on if that is taken; the newest of them for a resume."""
    path = Path(data).resolve()
    name = (path.parent.name if path.is_file() else path.name) or "run"
    folder, number = Path("runs", name), 1
    while folder.is_file() or _visible(folder):
        number += 1
        following = Path("runs", f"{name}-{number}")
        if resume and not _visible(following):
            break
        folder = following
    return folder


def _visible(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("[!.]*")}


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
