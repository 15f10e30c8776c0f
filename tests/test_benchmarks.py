import numpy as np
import pytest

from benchmarks.subjects import names_subject, of_confidence


@pytest.mark.parametrize(
    ("caption", "named"),
    [
        ("A Trombone.", True),
        ("two trombones", True),
        ("some boxes", True),
        ("a fire-engine's ladder", True),
        ("a trombonist in a sandbox", False),
        ("a fire and an engine", False),
    ],
)
def test_a_subject_is_named_by_a_whole_accepted_word_or_its_plural(caption, named):
    assert names_subject(caption, ["trombone", "box", "fire engine"]) is named


def test_the_confidences_figures_count_ties_as_half():
    found = of_confidence(np.array([0.9, 0.6, 0.6, 0.2] * 10), np.array([1, 1, 0, 0] * 10))
    means = {name: figure["mean"] for name, figure in found.items()}
    assert means == {"sure": 0.75, "warned": 0.5, "auroc": 0.875}
