"""Whole runs at Flickr8k's size and at ten times it. Linux only: it reads /proc."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workload import WIDTH, made_up_captions
from kerascap.runs.run_folder import Run

# With little arithmetic a step, any cost that grows with the data stands out the more.
SMALL_DECODER = {"text_units": 16, "image_units": 16, "units": 16}


def _write_data(folder: Path, scale: int) -> None:
    splits = ["train"] * 6000 * scale + ["val"] * 1000 * scale + ["test"] * 1000 * scale
    names = [f"{number}.jpg" for number in range(len(splits))]
    images = [
        {"filename": name, "split": split, "sentences": [{"raw": text} for text in texts]}
        for name, split, texts in zip(names, splits, made_up_captions(len(names)), strict=True)
    ]
    (folder / "dataset.json").write_text(json.dumps({"images": images}))
    features = np.random.default_rng(0).standard_normal((len(names), WIDTH), np.float32)
    np.savez(folder / "features.npz", names=names, features=features.astype(np.float16))


def _train(folder: Path, decoder: dict[str, int]) -> dict[str, float]:
    settings = {
        "data": str(folder / "dataset.json"),
        "features": str(folder / "features.npz"),
        "encoder": "siglip",
        "decoder_options": decoder,
        "epochs": 1,
        "rl_epochs": 1,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "kerascap_cli", "train", "--config", "settings.json"]
    environment = os.environ | {"KERASCAP_CACHE": str(folder / "cache")}
    peak = 0
    with subprocess.Popen([*command, "--out", "run"], cwd=folder, env=environment) as process:
        while process.poll() is None:
            # RssAnon is the resident memory that is not a mapped file.
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError("The run failed")
    xe, rl = Run(folder / "run").state.history
    return {
        "XE epoch, s": xe["seconds"],
        "RL epoch, s": rl["seconds"],
        "validation's share": max(epoch["val_seconds"] / epoch["seconds"] for epoch in (xe, rl)),
        "peak MB": peak / 1024,
    }


def run(default_decoder: bool = False) -> dict[str, Any]:
    results = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            _write_data(Path(folder), scale)
            results[f"{scale}x"] = _train(Path(folder), {} if default_decoder else SMALL_DECODER)
    return results | {
        "ratio": {name: results["10x"][name] / x for name, x in results["1x"].items()}
    }
