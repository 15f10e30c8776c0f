import json
from dataclasses import replace

import pytest
from PIL import Image

from kerascap.data import load_data
from kerascap.errors import InputError
from kerascap.metrics import Scorer, read_results
from kerascap.runs import launch
from kerascap.study import reproduce as study
from kerascap.study.experiments import ESTIMATORS, ROWS


def test_the_study_resumes_shares_its_start_and_reports_what_it_captioned(
    small_settings, scenes, tmp_path, monkeypatch
):
    settings = replace(
        small_settings,
        decoder_options={"units": 16},
        epochs=3,
        rl_epochs=1,
        value_epochs=1,
        embedding_epochs=1,
    )
    follow, followed = launch.run_stages, []

    def interrupted_once(plan, fitter):
        followed.append(fitter.run.folder.name)
        if len(followed) == 3:
            raise KeyboardInterrupt
        follow(plan, fitter)

    monkeypatch.setattr(launch, "run_stages", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        study.Study(settings, tmp_path).run()
    tables = study.Study(settings, tmp_path).run()
    assert followed.count("policy-xe-seed0") == 1 and len(followed) == len(ROWS) + 2

    results, data = json.loads((tmp_path / "results.json").read_text()), load_data(scenes)
    scorer = Scorer([example.captions for example in data.split("test")])
    for row in ROWS:
        file = tmp_path / "captions" / f"{row.name}-seed0-model-test-beam1.json"
        cider = scorer.score(read_results(file, data))["cider"]
        assert results["rows"][row.name]["best"]["coco"][0]["cider"] == cider
        assert any(row.label in line and f"{cider:.3f}" in line for line in tables.splitlines())
    assert set(results["variance"]) == set(ESTIMATORS)
    assert "recall" in tables and "lookahead" in tables
    assert Image.open(tmp_path / "curves.png").width > 500
    with pytest.raises(InputError, match="--epochs was 3"):
        study.Study(replace(settings, epochs=4), tmp_path).run()


def test_a_folder_of_other_files_is_refused(cli, tmp_path):
    (tmp_path / "tables.md").write_text("mine")
    assert "other files" in cli("reproduce", "demo", "--out", tmp_path).stderr
