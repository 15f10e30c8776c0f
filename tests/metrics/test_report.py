import shutil
import subprocess
from pathlib import Path

import pytest
from pycocoevalcap.meteor.meteor import Meteor

from kerascap import __version__
from kerascap.data import CaptionSet, Example
from kerascap.metrics import METRICS, Scorer, meteor, score_report


def caption_set(train, test):
    rows = [("train", caption) for caption in train] + [("test", caption) for caption in test]
    return CaptionSet(
        tuple(
            Example(n, f"{n}.jpg", Path(f"{n}.jpg"), (caption,), split)
            for n, (split, caption) in enumerate(rows)
        )
    )


TEST = [f"a cat sleeps on mat{n}" for n in range(30)]
TRAIN = [f"one odd{n} thing{n}" for n in range(20)] + ["a dog runs on grass"] * 10


def test_the_floor_comes_from_the_training_split_alone():
    report = score_report(TEST, caption_set(TRAIN, TEST), "test", search="beam-3")
    scores = Scorer([[caption] for caption in TEST]).score([TRAIN[-1]] * 30)
    assert report["floor"] == {"caption": TRAIN[-1]} | {name: scores[name] for name in METRICS}
    assert report["signature"] == f"protocol:coco|split:test|search:beam-3|version:{__version__}"
    assert (report["images"], report["warnings"]) == (30, [])


def test_no_training_split_no_floor():
    assert score_report(TEST, caption_set([], TEST), "test")["floor"] is None


@pytest.mark.parametrize(
    ("captions", "warning"),
    [
        (TEST[:1], "always 0"),
        (TEST[:5], "Only 5 images"),
        (["", *TEST[1:]], "1 of the 30 captions"),
    ],
)
def test_warnings_go_to_standard_error_and_the_report(captions, warning, capsys):
    report = score_report(captions, caption_set(TRAIN[:1], TEST[: len(captions)]), "test")
    out, err = capsys.readouterr()
    assert warning in report["warnings"][0] and warning in err and not out


def broken_java(command, **_):
    return subprocess.CompletedProcess(command, 1, "", "Could not reserve enough space\nmore")


@pytest.mark.parametrize(
    ("patches", "reason"),
    [
        ([(meteor, "find_spec", lambda _: None)], "kerascap[meteor]"),
        ([(shutil, "which", lambda _: None)], "Java is not on the PATH"),
        ([(shutil, "which", str), (subprocess, "run", broken_java)], "Could not reserve"),
    ],
)
def test_meteor_is_skipped_with_a_reason(patches, reason, monkeypatch):
    for patch in patches:
        monkeypatch.setattr(*patch)
    report = score_report(TEST, caption_set([], TEST), "test", meteor=True)
    assert report["meteor"] is None and reason in report["warnings"][0]
    assert report["bleu4"] == pytest.approx(1)


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_meteor_is_pycocoevalcaps(monkeypatch):
    # Both sides leave out the paraphrase table, which takes most of a minute to load twice.
    start, modules = subprocess.Popen, ["-m", "exact stem", "-w", "1.0 0.6"]
    monkeypatch.setattr(subprocess, "Popen", lambda command, **kw: start(command + modules, **kw))
    captions = ["a dog is running", "two hats of men", "a café"]
    references = [["a dog runs", "a puppy runs fast", "a cat"], ["the hats of two men"], ["café"]]
    expected, _ = Meteor().compute_score(
        dict(enumerate(references)), {n: [caption] for n, caption in enumerate(captions)}
    )
    assert meteor.meteor(captions, references) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "warned"), [("ein Hund im Gras", True), ("a dog on grass", False)]
)
def test_meteor_says_that_it_is_english_only(text, warned, monkeypatch):
    monkeypatch.setattr("kerascap.metrics.report.official_meteor", lambda *_: 0.5)
    report = score_report([text] * 2, caption_set([], [text] * 2), "test", meteor=True)
    assert ("English only" in "".join(report["warnings"])) == warned
