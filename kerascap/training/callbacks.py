"""Keras callbacks for a captioning run."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerascap._support.console import progress
from kerascap.formats.search import Caption, Search
from kerascap.inference.captioner import Captioner
from kerascap.metrics import Scorer
from kerascap.text import tokenize
from kerascap.training.judge import Judge


class Diverged(ArithmeticError):
    """The loss has stopped being finite."""


class Validation(keras.callbacks.Callback):
    """Captions the validation images greedily after each epoch, and logs `val_cider` and others.

    Put it before the callbacks that monitor those, such as `EarlyStopping(mode="max")`.

    Args:
        references: with None there is no CIDEr, and only the model's own search is run.
        own_search: also logs `val_search_cider`, under the search that the model ships with.
        choose_search: that search is the better of greedy and beam search, whose score is
            `val_beam_cider`. A tie goes to the model's own.
        judge: of the captions under that search. `val_score` is its score plus their CIDEr, and
            does not count if `val_disqualified` is 1.

    Attributes:
        captions: the latest greedy ones; or with no references, the only ones.
        search: the one that the model would now ship with.
    """

    def __init__(
        self,
        captioner: Captioner,
        features: Any,
        references: Sequence[Sequence[str]] | Scorer | None,
        own_search: bool = False,
        choose_search: bool = False,
        judge: Judge | None = None,
    ):
        super().__init__()
        self.captioner, self.features, self.own_search = captioner, features, own_search
        self.scorer: Any = (
            references if isinstance(references, Scorer | None) else Scorer(references)
        )
        self.judge = judge
        self.choose_search, self.search = choose_search, captioner.search
        self.captions: list[str] = []
        self._searched: dict[Search, list[Caption]] = {}

    def scores(self) -> dict[str, float]:
        started, self._searched, self.search = time.monotonic(), {}, self.captioner.search
        scores = self._wording() if self.scorer is None else self._against_references()
        if self.judge:
            verdict = self.judge(self._under(self.search))
            cider = scores.get("search_cider", scores.get("cider", 0.0))
            scores |= {
                "gain": float(verdict.gains.mean()),
                "drift": float(verdict.drifts.mean()),
                "faulty": float(verdict.faulty.mean()),
                "score": cider + float(verdict.scores.mean()),
                "disqualified": float(verdict.disqualified),
            }
        scores["seconds"] = time.monotonic() - started
        return {f"val_{name}": score for name, score in scores.items()}

    def _wording(self) -> dict[str, float]:
        self.captions = self._under(self.search)
        words = [tuple(tokenize(caption)) for caption in self.captions]
        length, distinct = sum(map(len, words)) / len(words), len(set(words)) / len(words)
        return {"mean_length": length, "distinct": distinct, "score": 0.0}

    def _against_references(self) -> dict[str, float]:
        self.captions, own = self.captioner.greedy_captions(self.features), self.search
        scores = self.scorer.score(self.captions)
        if self.choose_search:
            greedy = replace(own, beam=1, lookahead=1.0)
            beam = replace(own, beam=Search.beam) if own.is_greedy else own
            ciders = {greedy: scores["cider"], beam: self._cider(beam)}
            self.search = max([own, *ciders], key=ciders.__getitem__)
            scores |= {"beam_cider": ciders[beam], "search_cider": ciders[self.search]}
        elif self.own_search:
            scores["search_cider"] = self._cider(own)
        return scores

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update(self.scores())

    @property
    def described(self) -> dict[Search, list[Caption]]:
        """The latest captions under the search that won, if it gave their scores."""
        return {search: found for search, found in self._searched.items() if search == self.search}

    def ciders(self) -> list[float]:
        """Each image's latest CIDEr, under the search that won."""
        if self.scorer is None:
            return []
        captions = self._under(self.search) if self.described else self.captions
        return self.scorer.cider_per_image(captions).round(4).tolist()

    def save(self, folder: str | Path) -> None:
        """The model, with the search that won."""
        replace(self.captioner, search=self.search).save(folder)

    def _cider(self, search: Search) -> float:
        # As for the greedy ones, so that the same captions tie to the last bit.
        return self.scorer.score(self._under(search))["cider"]

    def _under(self, search: Search) -> list[str]:
        if search not in self._searched:
            self._searched[search] = self.captioner.describe_features(self.features, search)
        return [caption.text for caption in self._searched[search]]


class ProgressBar(keras.callbacks.Callback, AbstractContextManager):
    """A bar for each epoch. Use it in a `with` block, so that an error also takes the bar down."""

    def __init__(self, label: str, epochs: int, steps: int) -> None:
        super().__init__()
        self.label, self.epochs, self.steps = label, epochs, steps
        self._stack = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        label = f"{self.label} {epoch + 1}/{self.epochs}"
        self._advance = self._stack.enter_context(progress(label, self.steps))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._advance(1)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._stack.close()


class EpochEnd(keras.callbacks.Callback):
    """Raises `Diverged` at a loss that is not finite; else hands each epoch's logs to `keep`.

    `keep` takes the epoch's number, from 1, and its logs, and says whether to stop.
    """

    def __init__(self, keep: Callable[[int, dict[str, float]], bool]) -> None:
        super().__init__()
        self.keep = keep

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._started = time.monotonic()
        self._learning_rate = float(self.model.optimizer.learning_rate)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise Diverged

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not all(keras.ops.all(keras.ops.isfinite(w)) for w in self.model.learners()):
            raise Diverged
        logs = {name: float(value) for name, value in logs.items() if _is_number(value)}
        logs |= {"learning_rate": self._learning_rate, "seconds": time.monotonic() - self._started}
        self.model.stop_training = self.keep(epoch + 1, logs)


class Periodically(keras.callbacks.Callback):
    """Within an epoch, calls `action` every so often with the steps taken since it last did."""

    def __init__(self, action: Callable[[int], None], seconds: float) -> None:
        super().__init__()
        self.action, self.seconds = action, seconds

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._since, self._reported = time.monotonic(), 0

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        taken = batch + 1
        if time.monotonic() - self._since >= self.seconds and taken < self.params["steps"]:
            self.action(taken - self._reported)
            self._since, self._reported = time.monotonic(), taken


def _is_number(value: Any) -> bool:
    """A user's callback may log anything."""
    return np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiu"
