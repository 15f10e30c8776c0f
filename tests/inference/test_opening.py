"""`open_model`: which runner it takes, which model a name means, and whose code it runs."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from kerascap import Captioner, Settings, train
from kerascap.data import load_data
from kerascap.errors import InputError
from kerascap.formats.model_folder import ModelFolder, find_model, shipped_models
from kerascap.inference import open_model

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


def naming(kind, name, folder):
    """A model folder whose model.json names that part."""
    shutil.copytree(STORED / "merge", folder)
    about = json.loads((folder / "model.json").read_text())
    about[kind] = name if kind == "decoder" else about[kind] | {"name": name}
    (folder / "model.json").write_text(json.dumps(about))
    return folder


@pytest.fixture
def module(tmp_path, monkeypatch, request):
    """The name of a module that leaves the file `ran` when it is imported."""
    name = f"theirs_{abs(hash(request.node.name))}"
    (tmp_path / f"{name}.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "from kerascap.decoders import MergeDecoder as Net\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return name


@pytest.mark.parametrize("kind", ["decoder", "encoder"])
def test_no_way_in_runs_a_module_that_only_the_model_names(kind, module, scenes, cli, tmp_path):
    folder, photo = naming(kind, f"{module}:Net", tmp_path / "model"), next(scenes.rglob("*.png"))
    for words in (
        ["caption", photo, "--model", folder],
        ["evaluate", folder, scenes],
        ["export", folder, "--format", "tflite", "--out", tmp_path / "m.tflite"],
        ["report", folder, "--data", scenes, "--out", tmp_path / "report.html"],
        ["train", scenes, "--init", folder, "--out", tmp_path / "run"],
    ):
        result = cli(*words)
        assert result.exit_code == 1 and "--trust-code" in result.stderr, words
    for opening in open_model, Captioner.load:
        with pytest.raises(InputError, match=f"the {kind} {module}:Net.*trust_code=True"):
            opening(folder)
    assert not (tmp_path / "ran").exists()


def test_no_suffix_hides_an_encoders_module(module, tmp_path):
    with pytest.raises(InputError, match="There is no encoder"):
        open_model(naming("encoder", f"{module}:Net#unscaled", tmp_path / "model")).image_size  # noqa: B018
    assert not (tmp_path / "ran").exists()


def test_the_working_directory_is_importable_only_once_a_module_is_named(
    module, scenes, cli, tmp_path, monkeypatch
):
    """TensorFlow tries to import jax.py, pandas.py and others, which a model's folder may hold."""
    sys.path.remove(str(tmp_path))
    monkeypatch.chdir(tmp_path)
    photo = next(scenes.rglob("*.png"))
    assert cli("caption", photo, "--model", STORED / "merge").exit_code == 0
    assert str(tmp_path) not in sys.path
    model = naming("decoder", f"{module}:Net", tmp_path / "model")
    assert cli("caption", photo, "--model", model, "--trust-code").exit_code == 0


def test_trusted_code_is_imported(module, tmp_path):
    model = open_model(naming("decoder", f"{module}:Net", tmp_path / "model"), trust_code=True)
    assert model.decoder.name == "merge" and (tmp_path / "ran").exists()


def test_a_function_of_an_imported_module_is_no_encoder_unasked(tmp_path):
    with pytest.raises(InputError, match="--trust-code"):
        open_model(naming("encoder", "os:abort", tmp_path / "model"))


@pytest.mark.parametrize("kind", ["decoder", "method", "reward", "encoder"])
def test_a_resume_runs_no_module_that_only_the_run_names(kind, module, cli, tmp_path):
    run = shutil.copytree(STORED / "stopped-in-rl", tmp_path / "run")
    saved = json.loads((run / "settings.json").read_text())
    (run / "settings.json").write_text(json.dumps(saved | {kind: f"{module}:Net"}))
    result = cli("train", "--out", run, "--resume")
    assert result.exit_code == 1 and "--trust-code" in result.stderr
    with pytest.raises(InputError, match="trust_code=True"):
        train(Settings("photos"), run, resume=True)
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_a_shipped_models_name_does_not_replace_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "merge", "general-small")
    assert find_model("general-small") == shipped_models()["general-small"]
    assert "write ./general-small" in capsys.readouterr().err
    assert (
        open_model("general-small").search
        == Captioner.load(shipped_models()["general-small"]).search
    )
    assert Settings(init="general-small").absolute().init == "general-small"
    assert open_model("./general-small").decoder.name == "merge"


@pytest.mark.slow
def test_a_small_model_needs_no_tensorflow_after_its_first_caption(real_data, tmp_path):
    photo = load_data(real_data / "coco-sample").examples[0].path
    model, keras = open_model("general-small"), Captioner.load("general-small")
    assert model.caption(photo) == keras.caption(photo)
    program = (
        "import sys; from kerascap.inference import open_model\n"
        "for model in sys.argv[2:]: print(open_model(model).caption(sys.argv[1]))\n"
        "assert not {'tensorflow', 'keras', 'huggingface_hub'} & set(sys.modules)"
    )
    moved = shutil.copytree(find_model("general-small"), tmp_path / "mine")
    printed = subprocess.check_output(
        [sys.executable, "-c", program, photo, "general-small", moved]
    )
    assert printed.decode().splitlines() == [keras.caption(photo)] * 2

    # What the copy cannot do is done in Keras, and a changed decoder is not answered for by it.
    assert model.describe(photo, lookahead=0.5) == keras.describe(photo, lookahead=0.5)
    model.decoder.output_layer.kernel.assign(-model.decoder.output_layer.kernel)
    assert model.caption(photo) != keras.caption(photo)


def test_a_model_that_runs_through_a_copy_is_one_model_to_change_and_save(tmp_path):
    model = open_model("general-small")
    model.search, model.calibration = replace(model.search, beam=7), None
    model.value = None
    with pytest.raises(InputError, match="needs a value network"):
        model.choose_search(lookahead=0.5)
    model.save(tmp_path / "changed")
    saved = ModelFolder.open(tmp_path / "changed").about
    assert (saved.search.beam, saved.calibration, list(saved.networks)) == (7, None, ["decoder"])
    model.in_keras().search = replace(model.search, beam=2)
    assert model.choose_search().beam == 2
