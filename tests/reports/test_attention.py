from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from kerascap import Captioner
from kerascap.data import DataSource, load_data, load_image
from kerascap.errors import InputError
from kerascap.features import extract_features
from kerascap.inference.attention_maps import attention_maps
from kerascap.reports.attention import overlay
from kerascap.training import train
from tests.small import SIZES


def test_the_light_falls_on_the_cell_row_by_row():
    cells = np.array([[0.0, 0.6], [0.0, 0.0]])
    lit = np.asarray(overlay(Image.new("RGB", (80, 40), "white"), cells))[..., 0]
    assert lit[2, 77] == 255 and max(lit[2, 2], lit[37, 77], lit[37, 2]) < 60


def test_a_grid_model_shows_where_it_looked(small_settings, scenes, cli, tmp_path):
    options = SIZES["attention"] | {"units": 16}
    settings = replace(
        small_settings, decoder="attention", decoder_options=options, epochs=3, rl_epochs=0
    )
    run, photo = train(settings, tmp_path / "run"), load_data(scenes).examples[0].path
    model = Captioner.load(run.folder)
    caption = model.caption(photo)
    maps = attention_maps(model, model.encoder.encode(load_image(photo, 64)[None])[0], caption)
    assert [found.word for found in maps] == caption.split()
    assert all(cells.shape == (4, 4) and 0 < cells.sum() < 1 for _, cells in maps)

    out = tmp_path / "out.png"
    assert cli("caption", photo, "--model", run.folder, "--attention", out).exit_code == 0
    assert Image.open(out).width > 800
    assert cli("report", run.folder).exit_code == 0
    assert "Where it looked" in (run.folder / "report.html").read_text("utf-8")

    examples, pooled = load_data(scenes).examples, tmp_path / "pooled.npz"
    vectors = extract_features([example.path for example in examples], "pixels")[:]
    np.savez(pooled, names=[example.name for example in examples], features=vectors)
    result = cli("report", run.folder, "--features", pooled)
    assert result.exit_code == 0 and "worse from pooled features" in result.stderr
    assert "Where it looked" not in (run.folder / "report.html").read_text("utf-8")
    source = DataSource(str(scenes), features=str(pooled))
    with pytest.raises(InputError, match="Check --encoder and --grid"):
        train(replace(settings, data=source, grid=4), tmp_path / "refused")


def test_a_model_with_no_grid_is_refused(small_run, scenes, cli, tmp_path):
    photo = load_data(scenes).examples[0].path
    result = cli("caption", photo, "--model", small_run.folder, "--attention", tmp_path / "a.png")
    assert result.exit_code == 1 and "--grid" in result.stderr and not result.stdout
