"""The smolvlm decoder through the commands, on a tiny random base."""

import json
import runpy
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

from kerascap import Captioner, Settings, train
from kerascap.data import DataSource, load_data, sample_scenes, write_scenes
from kerascap.decoders.smolvlm_base import SmolVLM
from kerascap.errors import InputError
from kerascap.export import export_saved_model, export_tflite
from kerascap.features import extract_features
from kerascap.formats import model_folder
from kerascap.inference import LiteCaptioner, SavedModelCaptioner
from kerascap.runs import Run, launch
from kerascap.runs.feature_source import FeatureFile
from kerascap.runs.plan import Plan
from kerascap.runs.resolving import Facts
from kerascap.runs.settings_file import changed, read_settings
from kerascap.training import Validation
from tests.plans import plan_of, resolved
from tests.small import scrambled

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_scenes(folder, train=12, val=4, test=4, seed=1)
    return folder


@pytest.fixture(scope="module")
def trained(photos, smolvlm_folder, tmp_path_factory):
    """A run whose base has since moved, what it printed, and the base's new folder."""
    from click.testing import CliRunner

    from kerascap_cli.main import main

    root = tmp_path_factory.mktemp("pretrained")
    base = shutil.copytree(smolvlm_folder, root / "base")
    words = ["train", photos, "--decoder", "smolvlm", "--encoder-weights", base, "--epochs", 4]
    words += ["--out", root / "run", "--learning-rate", 0.03, "--max-length", 8]
    words += ["--method", "actor-critic", "--value-epochs", 1, "--reward", "cider,chair,loss=0.1"]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Run(root / "run"), result.output, base.rename(root / "moved")


@pytest.mark.slow
def test_a_run_estimates_its_time_learns_and_stores_the_adapter_alone(trained):
    run, output, base = trained
    assert output.index("This should take about") < output.index("val CIDEr")
    assert "encoding 16 images" in output
    losses = [record["loss"] for record in run.state.records("xe")]
    assert losses[-1] < losses[0] - 0.2
    assert {file.name for file in run.path("best").iterdir()} <= {
        "model.json",
        "decoder.safetensors",
        "value.safetensors",
        "domain.safetensors",
    }
    assert str(base.parent) not in (run.path("best") / "model.json").read_text()
    model = Captioner.load(run.folder, base)
    assert all(name.endswith(("down", "up")) for name in list(model.decoder.named_weights())[2:])
    images = list(sample_scenes(3))
    scrambled(model.value, 3.0)  # so that it has strong opinions
    assert model.caption(images, lookahead=0.05) != model.caption(images)


@pytest.mark.slow
def test_its_checkpoint_is_chosen_under_the_search_that_it_ships_with(
    trained, photos, cli, tmp_path, monkeypatch
):
    scores = iter([(0.9, 0.1), (0.2, 0.5), (0.8, 0.4)])
    real, describe, beams = Validation.scores, Captioner.describe_features, []

    def watched(self, features, search=None):
        beams.append((search or self.search).beam)
        return describe(self, features, search)

    def made_up(self):
        found = real(self)
        return found | dict(zip(("val_cider", "val_search_cider"), next(scores), strict=True))

    monkeypatch.setattr(Validation, "scores", made_up)
    monkeypatch.setattr(Captioner, "describe_features", watched)
    monkeypatch.setattr("kerascap.runs.plan._keeps_trained", lambda *_: False)
    for module in ("evidence", "selection"):
        monkeypatch.setattr(f"kerascap.runs.{module}.is_clear_gain", lambda _: True)
    run, _, base = trained
    flags = "--encoder-weights", base, "--out", tmp_path, "--epochs", 2, "--method", "xe"
    result = cli("train", photos, "--init", run.folder, *flags)
    assert "val CIDEr 0.500, from XE epoch 1" in " ".join(result.output.split())
    assert beams[:3] == [Captioner.load(tmp_path, base).search.beam] * 3 == [3] * 3


@pytest.mark.slow
def test_init_goes_on_from_it_with_no_flag_but_the_data(trained, photos, cli, tmp_path):
    run, _, base = trained
    flags = "--encoder-weights", base, "--out", tmp_path, "--epochs", 1, "--method", "xe"
    result = cli("train", photos, "--init", run.folder, *flags)
    assert result.exit_code == 0, result.output
    assert "encoding" not in result.output and "This should take" in result.output
    assert Run(tmp_path).state.history[0]["val_cider"] == run.state.best["val_cider"]
    cli("evaluate", tmp_path, photos, "--results", tmp_path / "results.json", *flags[:2])
    written = [entry["caption"] for entry in json.loads((tmp_path / "results.json").read_text())]
    paths = [example.path for example in load_data(photos).split("test")]
    assert written == Captioner.load(tmp_path, base).caption(paths)


@pytest.mark.slow
def test_a_run_and_its_settings_outlive_the_general_that_they_began_from(
    trained, photos, tmp_path, monkeypatch
):
    def stop(epoch, logs):
        if epoch:
            raise KeyboardInterrupt

    run, _, base = trained
    settings = Settings(photos, init="general", encoder_weights=base, epochs=2, method="xe")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model_folder, "shipped_models", lambda: {"general": run.path("best")})
        train(settings, tmp_path, callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=stop)])
    assert len(train(settings, tmp_path, resume=True).state.records("xe")) == 2
    assert Captioner.load(tmp_path, base).encoder_spec.name == "smolvlm"

    stored = replace(read_settings(tmp_path / "settings.json"), encoder_weights=None, grid=8)
    anew = launch._asked(stored, Run(tmp_path / "new"), resume=False, trust_code=False)
    plan = Plan.of(anew, Facts(model_folder.ModelFolder.open("general")))
    assert (plan.saved.decoder, plan.saved.epochs) == ("smolvlm-tags", 2)

    monkeypatch.setattr(launch, "saved_settings", lambda *_: plan.saved)
    again = launch._asked(stored, Run(tmp_path), resume=True, trust_code=False)
    assert again.decoder == "smolvlm-tags"


def test_another_base_is_refused(trained, tmp_path):
    run, _, base = trained
    other = shutil.copytree(base, tmp_path / "other")
    content = (other / "model.safetensors").read_bytes()
    (other / "model.safetensors").write_bytes(content[:-2] + b"ab")
    with pytest.raises(InputError, match="trained on other smolvlm weights"):
        Captioner.load(run.folder, other)


def test_a_keras_file_holds_the_adapter(trained, tmp_path):
    run, _, base = trained
    model = Captioner.load(run.folder, base)
    model.save(tmp_path / "x.keras")
    again = keras.saving.load_model(tmp_path / "x.keras")
    assert [w.tolist() for w in again.get_weights()] == [
        w.tolist() for w in model.decoder.get_weights()
    ]


@pytest.mark.slow
def test_both_exports_write_kerass_captions_in_any_script(trained, tmp_path, capsys):
    run, _, base = trained
    model, images = Captioner.load(run.folder, base), list(sample_scenes(6))
    scrambled(model.decoder, 0.3)  # so that it writes all kinds of bytes
    lite = LiteCaptioner(export_tflite(model, tmp_path / "m.tflite"))
    served = SavedModelCaptioner(export_saved_model(model, tmp_path / "served"))
    expected = model.caption(images)
    assert len(set(expected)) > 1
    assert lite.caption(images) == served.caption(images) == expected
    assert lite.text(lite.greedy_tokens(images[0])) == model.caption(images[0], beam=1)
    assert lite.text(model.vocabulary.encode("Ein Fuß, 犬.")) == "Ein Fuß, 犬."

    Image.fromarray(images[0]).save(photo := tmp_path / "a.png")
    runpy.run_path(str(EXAMPLES / "lite/caption.py"))["main"](str(tmp_path / "m.tflite"), photo)
    assert capsys.readouterr().out == f"{photo}: {model.caption(photo, beam=1)}\n"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_web_example_spells_bytes_as_python_does(smolvlm_folder):
    vocabulary = SmolVLM(str(smolvlm_folder)).vocabulary
    tokens = vocabulary.encode("犬 voilà") + vocabulary.encode_verbatim("犬")[:2]
    arguments = json.dumps([tokens, {"pieces": vocabulary.pieces, "byte_level": True}])
    module = json.dumps((EXAMPLES / "web/manifest.js").as_uri())
    script = f"import({module}).then((m) => console.log(m.captionText(...{arguments})))"
    assert subprocess.check_output(["node", "-e", script]).decode() == "犬 voilà\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--decoder", "smolvlm", "--tokenizer", "word"], "Leave --tokenizer out"),
        (["--decoder", "policy", "--tokenizer", "pretrained"], "Leave --tokenizer out"),
        (["--decoder", "smolvlm", "--encoder", "pixels"], "pixels is not a SmolVLM"),
        (["--encoder", "pixels", "--reward", "chair", "--objects", "none.json"], "none.json"),
    ],
)
def test_what_does_not_go_together_is_refused_at_once(photos, cli, tmp_path, flags, message):
    result = cli("train", photos, "--out", tmp_path / "run", *flags)
    assert result.exit_code == 1 and message in result.output


def test_another_decoder_in_a_settings_file_drops_what_the_old_one_implied(trained, small_run):
    plain = changed(read_settings(trained[0].folder / "settings.json"), {"decoder": "policy"})
    assert (plain.encoder, plain.tokenizer, plain.batch_size) == (None, None, None)
    saved = read_settings(small_run.folder / "settings.json")
    pretrained = resolved(changed(saved, {"decoder": "smolvlm"}))
    assert (pretrained.encoder, pretrained.grid, pretrained.batch_size) == ("smolvlm", 8, 8)


def test_features_from_a_file_must_be_its_encoders(photos, smolvlm_folder, tmp_path):
    examples = load_data(photos).examples
    rows = extract_features([e.path for e in examples], "smolvlm", smolvlm_folder, 2)[:]
    data = DataSource(str(photos), features=str(tmp_path / "f.npz"))
    settings = Settings(data, decoder="smolvlm", encoder_weights=smolvlm_folder)
    for features in rows, 1 - rows[::-1]:
        np.savez(tmp_path / "f.npz", names=[e.name for e in examples], features=features)
        source = FeatureFile(data.features, load_data(photos))
        if features is rows:
            assert source.reads(plan_of(settings)).name == "smolvlm"
    with pytest.raises(InputError, match="reads no others"):
        source.reads(plan_of(settings))
