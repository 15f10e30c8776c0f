import json
from dataclasses import replace

import pytest
from PIL import Image

from kerascap.data import load_data
from kerascap.errors import InputError
from kerascap.metrics import Scorer, read_results
from kerascap.runs import launch
from kerascap.runs.settings_file import flat, read_settings
from kerascap.study import experiments, steps
from kerascap.study import reproduce as study
from kerascap.study.experiments import ESTIMATORS, ROWS
from kerascap.study.folder import StudyFolder
from kerascap.study.verdicts import CLAIMS


@pytest.mark.slow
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
        study.Study(StudyFolder(flat(settings), tmp_path)).run()
    monkeypatch.setattr(steps, "BATCHES", 2)
    printed = study.Study(StudyFolder(flat(settings), tmp_path)).run()
    assert followed.count("policy-xe-seed0") == 1 and len(followed) == len(ROWS) + 2

    results, data = json.loads((tmp_path / "results.json").read_text()), load_data(scenes)
    scorer = Scorer([example.captions for example in data.split("test")])
    for row in ROWS:
        file = tmp_path / "captions" / f"{row.stem}-seed0-model-test-beam1.json"
        cider = scorer.score(read_results(file, data))["cider"]
        assert results["rows"][row.name]["best"]["coco"][0]["cider"] == cider
        assert any(row.label in line and f"{cider:.3f}" in line for line in printed.splitlines())
    control, rewarded = (
        read_settings(tmp_path / "runs" / f"{name}-seed0" / "settings.json")
        for name in (experiments.CONTROL.name, "scst-embedding-xe")
    )
    assert (control.init, control.epochs) == (rewarded.init, rewarded.rl_epochs)
    assert control.learning_rate == rewarded.rl_learning_rate
    assert set(results["variance"]) == set(ESTIMATORS)
    assert "recall" in printed and "lookahead" in printed
    for claim, line in zip(CLAIMS, printed.splitlines()[-len(CLAIMS) :], strict=True):
        assert claim.text in line and "undecided" in line  # one seed decides nothing
    assert Image.open(tmp_path / "curves.png").width > 500
    with pytest.raises(InputError, match="--epochs was 3"):
        study.Study(StudyFolder(flat(settings) | {"epochs": 4}, tmp_path)).run()


@pytest.mark.slow
def test_a_reading_and_its_control_take_the_same_steps_from_the_same_start(
    small_settings, tmp_path
):
    folder, start = StudyFolder(flat(small_settings), tmp_path), experiments.WEAK_START
    begun, trials = folder.train(start, 0).state.best, experiments.trials(start)
    for name, stage in (experiments.MORE_XE, "xe"), ("counts", "rl"):
        first, last = folder.train(trials[name], 0).state.history
        assert (first["val_cider"], last["stage"], last["epoch"]) == (begun["val_cider"], stage, 1)


def test_a_study_keeps_the_encoder_and_the_search_that_it_began_with(small_settings, tmp_path):
    settings = replace(small_settings, decoder_options={}, epochs=1, tokenizer="word")
    first = {"decoder": "merge", "method": "xe", "rl_epochs": 0}
    launch.train(replace(settings, **first), tmp_path / "runs" / "merge-xe-seed0")
    run = StudyFolder(flat(settings) | {"encoder": None}, tmp_path).train(ROWS[0], 0)
    assert len(run.state.history) == 1


def test_a_folder_of_other_files_is_refused(cli, tmp_path):
    (tmp_path / "tables.md").write_text("mine")
    assert "other files" in cli("reproduce", "demo", "--out", tmp_path).stderr
