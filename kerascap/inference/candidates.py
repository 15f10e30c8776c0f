"""Several captions of one image that really differ. Nothing here imports TensorFlow.

It is diverse beam search (Vijayakumar et al. 2018) with one hypothesis a group: each is greedy, but
pays for every pair of tokens that an earlier one had. A plain beam's runners-up differ by a word.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from kerascap.formats.search import Caption, Search
from kerascap.inference.lite_search import Step, Steps, beam_search, next_log_probs
from kerascap.text import SpecialIds, tokenize

MAX_CANDIDATES = 20
_PENALTY = 1.0  # of log-probability, for each earlier use of a pair
_MOST_SHARED = 0.75  # of two captions' words
_TRIES = 6  # for each caption wanted


class Writer(NamedTuple):
    """A model that has read one image. It has `steps` if that beats `step` after `step`."""

    step: Step
    state: Any
    special: SpecialIds
    text: Callable[[Sequence[int]], str]
    steps: Steps | None = None


def best_caption(writer: Writer, search: Search) -> Caption:
    steps = writer.steps or partial(map, writer.step)
    best = beam_search(steps, writer.state, search, writer.special)
    return Caption(writer.text(best.tokens), best.log_prob)


def diverse_captions(writer: Writer, first: Caption, count: int, max_length: int) -> list[Caption]:
    """`first` and up to `count` - 1 others, by falling score.

    One that scores above `first` is left out: it is a short one that the search ranked lower.
    """
    used: defaultdict[int, Counter[int]] = defaultdict(Counter)
    found = [first]
    for _ in range(_TRIES * (count - 1)):
        tokens, score = _greedy(writer, used, max_length)
        caption = Caption(writer.text(tokens), score)
        for last, token in zip(tokens, tokens[1:], strict=False):
            # A caption may always end as the others did, or it would run on.
            used[last][token] += bool(tokenize(writer.text([token])))
        whole = tokens[-1] == writer.special.end
        if whole and score <= first.score and all(_differ(caption, other) for other in found):
            found.append(caption)
        if len(found) == count:
            break
    return sorted(found, key=lambda caption: -caption.score)


def _greedy(
    writer: Writer, used: defaultdict[int, Counter[int]], max_length: int
) -> tuple[list[int], float]:
    tokens: list[int] = []
    state, last, score = writer.state, writer.special.start, 0.0
    while len(tokens) < max_length and last != writer.special.end:
        logits, state = writer.step(state, last)
        log_probs = next_log_probs(logits, writer.special, first=not tokens)
        gains = log_probs.copy()
        for token, uses in used[last].items():
            gains[token] -= _PENALTY * uses
        last = int(gains.argmax())
        tokens.append(last)
        score += float(log_probs[last])
    return tokens, score


def _differ(a: Caption, b: Caption) -> bool:
    ours, theirs = set(tokenize(a.text)), set(tokenize(b.text))
    return bool(ours) and len(ours & theirs) <= _MOST_SHARED * len(ours | theirs)
