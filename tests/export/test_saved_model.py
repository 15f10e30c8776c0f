import base64
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import tracemalloc
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.eager import context
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from kerascap.critics import ValueNetwork
from kerascap.data import Example, sample_scenes
from kerascap.errors import InputError
from kerascap.export import (
    export_saved_model,
    export_tflite,
    saved_model,
    serving_graph,
)
from kerascap.export import photos as check_photos
from kerascap.inference import SavedModelCaptioner
from tests.old_ops import newer_ops
from tests.small import FROM_SCRATCH, scrambled

HERE = Path(__file__).parent
OLD_PYTHON = os.environ.get("KERASCAP_OLD_TENSORFLOW")  # the Python of an older TensorFlow


@pytest.fixture(scope="module")
def model(random_model):
    return random_model()


@pytest.fixture(scope="module")
def version(model, tmp_path_factory):
    return export_saved_model(model, tmp_path_factory.mktemp("serving") / "captioner")


@pytest.fixture(scope="module")
def served(version):
    return SavedModelCaptioner(version.parent)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Mixed sizes, formats and modes; the first is turned by its EXIF tag, the last is text."""
    folder, exif = tmp_path_factory.mktemp("photos"), Image.Exif()
    exif[0x0112] = 6
    kinds = [
        ("a.jpg", "RGB", (300, 170), {"exif": exif}),
        ("b.png", "L", (40, 90), {}),
        ("c.jpg", "RGB", (64, 64), {}),
        ("d.png", "RGBA", (500, 500), {}),
    ]
    for (name, mode, size, options), scene in zip(kinds, sample_scenes(4), strict=True):
        Image.fromarray(scene).convert(mode).resize(size).save(folder / name, **options)
    Image.fromarray(np.uint16(Image.open(folder / "b.png")) << 4).save(folder / "b.png")  # 12 bits
    (folder / "e.jpg").write_text("not a photo")
    return sorted(folder.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("python", [sys.executable, OLD_PYTHON], ids=["this", "old"])
def test_a_bare_session_captions_a_mixed_batch_past_a_bad_image(python, model, version, photos):
    if not python:
        pytest.skip("KERASCAP_OLD_TENSORFLOW is not set")
    command = [python, HERE / "session_client.py", version, *photos]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, expected = json.loads(done.stdout), model.describe(photos[:-1])
    assert found["caption"] == [caption.text for caption in expected] + [""]
    assert len(set(found["caption"])) > 2
    np.testing.assert_allclose(found["score"], [c.score for c in expected] + [0], atol=1e-3)
    assert [bool(error) for error in found["error"]] == [False] * 4 + [True]


def test_the_signature_suits_batching_and_the_graph_has_old_core_ops_only(model, version, served):
    (graph,) = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    signature = graph.signature_def["serving_default"]
    edges = {
        name: (tf.as_dtype(tensor.dtype).name, [dim.size for dim in tensor.tensor_shape.dim])
        for name, tensor in [*signature.inputs.items(), *signature.outputs.items()]
    }
    text = "string", [-1]
    assert edges == {
        "image_bytes": text,
        "caption": text,
        "error": text,
        "score": ("float32", [-1]),
        "confidence": ("float32", [-1]),
    }
    assert not newer_ops(version)
    stored = tf.train.list_variables(str(version / "variables" / "variables"))
    assert sum(np.prod(shape) for _, shape in stored) <= model.decoder.count_params() + 1
    assert len(served.run("serving_default", image_bytes=[])["caption"]) == 0


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_named_pipe_is_refused_without_waiting_for_a_writer(served, tmp_path):
    os.mkfifo(tmp_path / "x.jpg")
    with pytest.raises(InputError, match="x.jpg: a pipe"):
        served.caption(tmp_path / "x.jpg")


def test_serving_can_parse_and_run_the_warm_up_requests(version, served):
    records = tf.data.TFRecordDataset(str(version / "assets.extra" / "tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    batching = (version / "batching_params.pbtxt").read_text()
    assert len(requests) == 2
    assert "max_batch_size" in batching and "num_batch_threads" not in batching
    for request in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        found = served.run(request.model_spec.signature_name, **inputs)
        assert all(found["caption"]) and not any(found["error"])


@pytest.mark.slow
@pytest.mark.parametrize("decoder", [name for name in FROM_SCRATCH if name != "policy"])
def test_other_decoders_export_with_the_search_asked_for(
    decoder, random_model, cli, tmp_path, monkeypatch
):
    def decode_pngs(
        images, size, webp
    ):  # the real decoding takes long to trace, and is tested above
        def one(image):
            pixels = tf.image.resize(tf.io.decode_png(image, 3), [size, size], antialias=True)
            return tf.cast(tf.round(pixels), tf.uint8)

        return tf.map_fn(one, images, fn_output_signature=tf.uint8), tf.fill(tf.shape(images), "")

    monkeypatch.setattr(serving_graph, "decode_images", decode_pngs)
    monkeypatch.setattr(check_photos, "_PICTURE", (64, 64))
    model, images = random_model(decoder, grid=2), sample_scenes(8)
    model.value = scrambled(
        ValueNetwork(len(model.vocabulary), model.decoder.feature_shape, units=4)
    )
    model.save(tmp_path / "model")
    (tmp_path / "out" / "7").mkdir(parents=True)
    flags = ["--format", "savedmodel", "--beam", 2, "--lookahead", 0, "--out", tmp_path / "out"]
    assert cli("export", tmp_path / "model", *flags).exit_code == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["7", "8"]
    found = SavedModelCaptioner(tmp_path / "out").caption(images)
    assert found == model.caption(images, 2, 0) != model.caption(images)


def test_a_version_appears_whole_and_never_takes_anothers_number(version, tmp_path, monkeypatch):
    copy = shutil.copytree

    def overtaken(source, draft):
        assert not (tmp_path / "2").exists()
        (tmp_path / "1" / "theirs").mkdir(parents=True, exist_ok=True)
        monkeypatch.undo()
        copy(source, draft)

    monkeypatch.setattr(shutil, "copytree", overtaken)
    assert saved_model._published(version, tmp_path) == tmp_path / "2"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
    assert [path.name for path in (tmp_path / "1").iterdir()] == ["theirs"]


def test_an_export_that_disagrees_leaves_nothing(model, tmp_path, monkeypatch):
    def black(images, size, webp):
        return tf.zeros([tf.size(images), size, size, 3], tf.uint8), tf.fill(tf.shape(images), "")

    monkeypatch.setattr(serving_graph, "decode_images", black)
    with pytest.raises(InputError, match="export is wrong"):
        export_saved_model(model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_commands_take_a_saved_model(model, version, served, photos, cli, tmp_path):
    result = cli("caption", *photos, "--model", version, "--json")
    captions = [json.loads(line)["caption"] for line in result.stdout.splitlines()]
    assert captions == model.caption(photos[:-1]) and "e.jpg" in result.stderr
    with pytest.raises(InputError, match="search inside it"):
        served.caption(photos[0], beam=5)
    damaged = shutil.copytree(version, tmp_path / "1")
    (damaged / "saved_model.pb").write_bytes(b"cut")
    assert "is damaged" in cli("caption", photos[0], "--model", tmp_path).stderr


def test_evaluation_converts_what_the_graph_refuses(model, served, tmp_path, capsys):
    Image.fromarray(sample_scenes(1)[0]).save(path := tmp_path / "a.bmp")
    (found,) = served.describe_examples([Example(1, "a.bmp", path, ("a",), "test")], None, None)
    assert found.text == model.caption(path) and "refuses 1 of" in capsys.readouterr().err


@pytest.fixture(scope="module")
def webps(tmp_path_factory):
    """A sound file, and one whose fault shows only in decoding."""
    sound = tmp_path_factory.mktemp("webp") / "a.webp"
    Image.fromarray(sample_scenes(1)[0]).resize((90, 70)).save(sound, lossless=True)
    content, damaged = sound.read_bytes(), sound.with_name("b.webp")
    damaged.write_bytes(content[:25] + b"\xff" * (len(content) - 25))
    return sound, damaged


def test_webp_is_refused_by_the_graph_and_converted_by_the_commands(
    model, served, photos, webps, capsys
):
    found = served.run("serving_default", image_bytes=[f.read_bytes() for f in (*webps, photos[0])])
    assert [b"--webp" in error for error in found["error"]] == [True, True, False]
    examples = [Example(1, "a.webp", webps[0], ("a",), "test")]
    texts = served.caption([webps[0], webps[0].read_bytes()])
    texts += [caption.text for caption in served.describe_examples(examples, None, None)]
    assert texts == [model.caption(webps[0])] * 3
    assert capsys.readouterr().err.count("--webp") == 1
    with pytest.raises(InputError, match=r"b\.webp: damaged"):
        served.caption(webps[1])


@pytest.mark.slow
def test_with_the_webp_decoder_a_damaged_file_spares_the_batch(model, webps, cli, tmp_path):
    model.save(tmp_path / "model")
    flags = ["--format", "savedmodel", "--webp", "--photos", webps[0].parent]
    result = cli("export", tmp_path / "model", *flags, "--out", tmp_path / "out")
    assert result.exit_code == 0
    assert "on 1 of your photos" in result.stderr and "b.webp" in result.stderr
    files = [file.read_bytes() for file in webps]
    found = SavedModelCaptioner(tmp_path / "out").run("serving_default", image_bytes=files)
    assert found["caption"].tolist() == [model.caption(webps[0]).encode(), b""]
    assert b"damaged" in found["error"][1]


def test_a_huge_file_is_refused_without_being_read_whole(served, tmp_path):
    with (path := tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(1 << 30)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"huge\.jpg: larger than the limit"):
            served.caption(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 29
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_both_sides_of_the_check_keep_to_the_cpu(model, version, tmp_path, monkeypatch):
    devices, sessions, start, session = [], [], model.decoder.start, tf.compat.v1.Session

    def spied_start(features):
        devices.append(context.context().device_name)
        return start(features)

    def spied_session(graph, config):
        sessions.append(config.device_count.get("GPU"))
        return session(graph=graph, config=config)

    monkeypatch.setattr(saved_model, "serving_archive", lambda *_: None)
    copy = shutil.copytree(version, tmp_path / "graph")
    monkeypatch.setattr(saved_model, "temporary_saved_model", lambda _: nullcontext(copy))
    monkeypatch.setattr(model, "_graphs", {})
    monkeypatch.setattr(model.decoder, "start", spied_start)
    monkeypatch.setattr(tf.compat.v1, "Session", spied_session)
    export_saved_model(model, tmp_path / "out")
    assert sessions == [0] and [device[-5:] for device in devices] == ["CPU:0"] * 2


def test_a_full_temporary_folder_is_named(model, tmp_path, monkeypatch):
    def full(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "x; No space left on device [Op:SaveV2]")

    monkeypatch.setattr(tf.saved_model, "save", full)
    with pytest.raises(InputError, match=r"\(No space left on device\).*TMPDIR"):
        export_tflite(model, tmp_path / "x.tflite")
    assert not list(tmp_path.iterdir())


def test_the_rest_client_speaks_the_documented_row_format(model, served, photos):
    class Serving(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
            images = [base64.b64decode(row["b64"], validate=True) for row in rows]
            found = served.run("serving_default", image_bytes=images)
            rows = [{k: v.tolist()[n] for k, v in found.items()} for n in range(len(rows))]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": rows}, default=bytes.decode).encode())

    predict = runpy.run_path(str(HERE.parents[1] / "examples/serving/client.py"))["predict"]
    with HTTPServer(("127.0.0.1", 0), Serving) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        found = predict(f"http://127.0.0.1:{server.server_port}/v1/models/x:predict", photos)
    assert [row["caption"] for row in found] == [*model.caption(photos[:-1]), ""]
    assert found[-1]["error"]
