import json
import re
import runpy
import shlex
from pathlib import Path

from PIL import Image
from pillow_heif import register_heif_opener

from kerascap import Captioner
from kerascap.data import load_data, sample_scenes
from kerascap.inference import open_model


def test_the_custom_reward_shortens_captions(small_run, scenes, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "custom_reward.py"))
    example["main"](str(small_run.path("xe")), str(scenes), str(tmp_path / "brief"))
    paths = [example.path for example in load_data(scenes).split("test")]
    before, after = (
        len(" ".join(Captioner.load(model).caption(paths, beam=1)).split())
        for model in (small_run.path("xe"), tmp_path / "brief")
    )
    assert after < before


def test_the_guide_to_your_own_data_runs_as_written(cli, small_run, tmp_path, monkeypatch):
    docs = Path(__file__).parents[1] / "docs"
    guide = "".join((docs / name).read_text("utf-8") for name in ("fine-tuning.md", "data.md"))
    blocks = re.findall(r"```(\w*)\n(.*?)```", guide, re.DOTALL)
    table, commands, program = (
        next(text for kind, text in blocks if kind == wanted) for wanted in ("csv", "sh", "python")
    )
    monkeypatch.chdir(tmp_path)
    table += "".join(f"IMG_1{n:03}.jpg,A dog on the beach\n" for n in range(10))
    names = sorted({line.split(",")[0] for line in table.splitlines()[1:]})
    Path("holiday/photos").mkdir(parents=True)
    Path("holiday/captions.csv").write_text(table, "utf-8")
    register_heif_opener()
    for name, scene in zip(names, sample_scenes(len(names)), strict=True):
        Image.fromarray(scene).save(Path("holiday/photos", name))

    quick = ["--init", small_run.folder, "--method", "xe"]
    for line in commands.splitlines():
        _, command, *words = shlex.split(line, comments=True)
        result = cli(command, *words, *(quick if command == "train" else []))
        assert result.exit_code == 0, result.stderr
    assert json.loads(cli("check", "holiday", "--json").stdout)["images"] == 12
    assert open_model("app/model.tflite").caption(f"holiday/photos/{names[-1]}").startswith("a dog")
    scope = {}
    exec(program, scope)
    assert scope["pixels"].shape == (224, 224, 3)
