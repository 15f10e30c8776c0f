import itertools

import numpy as np
import pytest

from kerascap.metrics import Scorer
from kerascap.study.experiments import CONTROL, EUCLIDEAN, LOSS, ROWS
from kerascap.study.verdicts import LOOKAHEAD, PLAIN_BEAM, judge, verdict


def evidence(low, high, *seeds):
    return {"difference": np.mean(seeds), "interval": [low, high], "seeds": list(seeds)}


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(1, 3, 1, 2, 3)], "holds"),
        ([(-3, -1, -1, -2, -3)], "fails"),
        ([(-1, 3, 1, 1, 1)], "undecided"),
        ([(1, 3, -1, 3, 4)], "undecided"),
        ([(1, 3, 2, 2)], "undecided"),
        ([(0, 0, 0, 0, 0)], "undecided"),
        ([(1, 3, 1, 2, 3), (-1, 3, 1, 1, 1)], "undecided"),
        ([(1, 3, 1, 2, 3), (-3, -1, -1, -2, -3)], "fails"),
    ],
)
def test_a_verdict_needs_the_interval_and_three_seeds(parts, expected):
    assert verdict([evidence(*part) for part in parts]) == expected


def test_each_claim_is_judged_on_its_own_rows():
    names = ["".join(pair) for pair in itertools.product("abcdefghij", "abcdefghijklmnopqrst")]
    truth = [f"a{n} b{n} c{n} d{n} e{n}" for n in names]
    scorers = {p: Scorer([[text] for text in truth], p) for p in ("coco", "tutorial")}
    right = dict.fromkeys([row.name for row in ROWS] + [PLAIN_BEAM, LOOKAHEAD], 100)
    right |= {"merge-xe": 20, "actor-critic-loss": 120, "actor-critic-euclidean": 160}
    right |= {"scst-embedding-xe": 140, CONTROL.name: 180, LOOKAHEAD: 130}
    captions = {
        name: [truth[:count] + ["vv ww xx yy zz"] * (200 - count)] * 3
        for name, count in right.items()
    }
    # A reward's scale is not its noise: the loss's variance is the larger, but not for its mean.
    moments = {LOSS: np.full((3, 4, 2), [100.0, 50.0]), EUCLIDEAN: np.full((3, 4, 2), [8.0, 1.0])}
    found = judge(captions, scorers, moments)
    expected = ["holds", "holds", "fails", "holds", "fails", "holds", "undecided"]
    assert [one["verdict"] for one in found] == expected
    assert found[3]["evidence"][0]["difference"] == pytest.approx(2)
    lead, lesser = (part["difference"] for part in found[1]["evidence"])
    assert lesser == pytest.approx(found[0]["evidence"][0]["difference"] - lead)
    low, high = found[1]["evidence"][1]["interval"]
    assert low < lesser < high
