import os
from pathlib import Path

import pytest
from hypothesis import settings

import kerascap  # noqa: F401  (sets TensorFlow's environment before any test imports it)
from tests.mock_hub import hub  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERASCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds flickr8k/, flickr8k-extras/ and coco-sample/."""
    folder = os.environ.get("KERASCAP_TEST_DATA")
    if not folder:
        pytest.skip("KERASCAP_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small set of the demo's scenes, whose last training batch is short."""
    from kerascap.data import write_scenes

    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_scenes(folder, train=130, val=24, test=24, seed=1)
    return folder


@pytest.fixture(scope="session")
def small_settings(scenes):
    from kerascap import Settings
    from kerascap.data import DataSource

    return Settings(
        DataSource(str(scenes)),
        encoder="pixels",
        decoder_options={"text_units": 24, "image_units": 48, "units": 32},
        epochs=12,
        learning_rate=1e-2,
        patience=20,
        rl_epochs=2,
        rl_learning_rate=1e-3,
    )


@pytest.fixture(scope="session")
def small_run(small_settings, tmp_path_factory):
    """A finished run: XE, then SCST. Do not change it."""
    from kerascap import train

    return train(small_settings, tmp_path_factory.mktemp("runs") / "small")


@pytest.fixture
def cli():
    """Runs the command line in this process."""
    from click.testing import CliRunner

    from kerascap_cli.main import main

    return lambda *words: CliRunner().invoke(main, [str(w) for w in words], catch_exceptions=False)


@pytest.fixture(scope="session")
def smolvlm_folder(tmp_path_factory):
    """A tiny SmolVLM. Do not change it."""
    from tests.small_smolvlm import write_smolvlm

    return write_smolvlm(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture(scope="session")
def siglip_folder(tmp_path_factory):
    from tests.small_siglip import write_siglip

    return write_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def small_siglip(siglip_folder, monkeypatch):
    """A tiny SigLIP takes the published one's place. Its ranks would not survive int8."""
    from kerascap.encoders.presets import PRESETS
    from kerascap.litert import runner
    from tests.small_siglip import preset_of

    monkeypatch.setitem(PRESETS.data, "siglip", preset_of(siglip_folder))
    monkeypatch.setattr(runner, "INT8", False)


@pytest.fixture
def small_nouns(small_siglip, tmp_path_factory, monkeypatch):
    """A few nouns, as wide as the tiny SigLIP's vectors, take the shipped ones' place."""
    import numpy as np

    from kerascap.tags import nouns
    from tests.small_siglip import WIDTH

    words = ["circle", "square", "cat", "red", "b", "dog", "fire engine", "trombone"]
    folder = tmp_path_factory.mktemp("nouns")
    monkeypatch.setattr(nouns, "WORDS", folder / "nouns.txt")
    monkeypatch.setattr(nouns, "VECTORS", folder / "nouns.npz")
    nouns.WORDS.write_text("\n".join(words))
    steps = np.random.default_rng(0).integers(-99, 99, (len(words), WIDTH), np.int8)
    each = {"bias": np.zeros(8, "f4"), "reliability": np.linspace(-1, 1, 8, dtype="f4")}
    np.savez(nouns.VECTORS, steps=steps, step=np.ones(WIDTH, "f4"), **each)
    nouns.shipped_nouns.cache_clear()
    yield nouns.shipped_nouns()
    nouns.shipped_nouns.cache_clear()
