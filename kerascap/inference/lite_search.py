"""`search.beam_search` in NumPy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from kerascap.formats.search import Search
from kerascap.text.special import DEFAULT_IDS, SpecialIds

# (state, last token) to (logits [vocabulary], new state)
Step = Callable[[Any, int], tuple[np.ndarray, Any]]
# The same for several hypotheses
Steps = Callable[[Sequence[Any], Sequence[int]], Iterable[tuple[np.ndarray, Any]]]


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]
    log_prob: float
    state: Any


def next_log_probs(logits: np.ndarray, special: SpecialIds, first: bool) -> np.ndarray:
    """With -inf for the tokens that cannot be written, and for the end as the `first` one."""
    log_probs = logits - logits.max()
    log_probs -= np.log(np.exp(log_probs).sum())
    log_probs[[*special.banned, special.end] if first else special.banned] = -np.inf
    return log_probs


def beam_search(
    steps: Steps, state: Any, search: Search, special: SpecialIds = DEFAULT_IDS
) -> Hypothesis:
    """The best caption of one image."""
    return beam_searches(steps, [state], search, special)[0]


def beam_searches(
    steps: Steps, states: Sequence[Any], search: Search, special: SpecialIds
) -> list[Hypothesis]:
    """Each image's best caption, from its first state. `steps` reads all their hypotheses at once.

    A finished hypothesis keeps its place until better ones push it out.
    """

    def finished(beam: Hypothesis) -> bool:
        return beam.tokens[-1:] == (special.end,)

    def continuations(beam: Hypothesis, logits: np.ndarray, after: Any) -> list[Hypothesis]:
        log_probs = next_log_probs(logits, special, first=not beam.tokens)
        width = min(search.beam, len(log_probs))
        words = np.sort(np.argpartition(log_probs, -width)[-width:]).tolist()
        return [
            Hypothesis(
                (*beam.tokens, word),
                beam.log_prob + float(log_probs[word]),
                None if word == special.end else after,  # a state can be large
            )
            for word in words
            if log_probs[word] != -np.inf
        ]

    def best(beams: list[Hypothesis], read: Iterator[tuple[np.ndarray, Any]]) -> list[Hypothesis]:
        longer = ([one] if finished(one) else continuations(one, *next(read)) for one in beams)
        beams = [beam for several in longer for beam in several]
        beams.sort(key=lambda beam: -beam.log_prob / len(beam.tokens) ** search.length_penalty)
        return beams[: search.beam]

    images = [[Hypothesis((), 0.0, state)] for state in states]
    for _ in range(search.max_length):
        if not (going := [beam for beams in images for beam in beams if not finished(beam)]):
            break
        last = [beam.tokens[-1] if beam.tokens else special.start for beam in going]
        read = iter(steps([beam.state for beam in going], last))
        images = [best(beams, read) for beams in images]
    return [beams[0] for beams in images]
