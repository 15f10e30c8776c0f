"""A wrong Python call gets one InputError, before any work, as a wrong command does."""

import json
from pathlib import Path

import pytest

from kerascap import Captioner
from kerascap.data import checked_data, load_data
from kerascap.errors import InputError
from kerascap.export import export_saved_model, export_tflite
from kerascap.inference import LiteCaptioner, evaluate

STORED = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def lite():
    return LiteCaptioner(STORED / "policy.tflite")


def test_data_and_results_may_be_given_as_text(lite, scenes, tmp_path):
    report = evaluate(lite, str(scenes), "val", results=str(tmp_path / "captions.json"))
    assert report["images"] == len(json.loads((tmp_path / "captions.json").read_text())) == 24
    assert checked_data(str(scenes)).sizes() == checked_data(scenes).sizes()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"model": "runs/mine"}, "opened model, not 'runs/mine'.*open_model"),
        ({"source": ["a.jpg"]}, "a path or a DataSource"),
        ({"split": "dev"}, "train, val, test, all, not 'dev'"),
        ({"search": 3}, "kerascap.formats.Search, not 3"),
        ({"protocol": "bleu"}, "coco.*not 'bleu'"),
        ({"objects": "instances.json"}, "kerascap.metrics.Objects"),
        ({"results": 3}, "A path is text or a Path"),
    ],
)
def test_evaluate_refuses_before_it_reads_the_data(lite, tmp_path, wrong, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"model": lite, "source": tmp_path / "absent"} | wrong)


@pytest.mark.parametrize("read", [load_data, checked_data])
def test_data_is_a_path_or_a_source(read):
    with pytest.raises(InputError, match="a path or a DataSource, not None"):
        read(None)


@pytest.mark.parametrize("export", [export_saved_model, export_tflite])
def test_an_export_takes_a_captioner_and_a_search(export, lite, tmp_path):
    out = tmp_path / "model.tflite"
    for model in STORED / "policy", lite:
        with pytest.raises(InputError, match="Captioner.load"):
            export(model, out)
    with pytest.raises(InputError, match="kerascap.formats.Search, not 3"):
        export(Captioner.load(STORED / "policy"), out, search=3)
    assert not list(tmp_path.iterdir())
