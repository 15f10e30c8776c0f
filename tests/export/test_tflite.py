import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from kerascap import Captioner
from kerascap.data import sample_scenes
from kerascap.errors import InputError
from kerascap.export import export_tflite, lite_weights, tflite
from kerascap.export.agreement import KerasOutputs
from kerascap.export.photos import validation_photos
from kerascap.inference import lite_graph
from kerascap.inference.lite import LiteCaptioner
from kerascap.text.special import DEFAULT_IDS
from tests.small import FROM_SCRATCH

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
OPS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# The newest versions that the GPU delegate takes, where it takes more than the first.
GPU_VERSIONS = {
    "FULLY_CONNECTED": 9,
    "DEQUANTIZE": 3,
    "SLICE": 2,
    "STRIDED_SLICE": 4,
    "TRANSPOSE": 4,
}
RUNTIMES = {
    "none": ((2, 9), GPU_VERSIONS),
    "float16": ((2, 9), GPU_VERSIONS),
    "int8": ((2, 17), GPU_VERSIONS | {"FULLY_CONNECTED": 12, "GATHER": 2}),
}


@pytest.fixture(scope="module", params=FROM_SCRATCH)
def pair(request, random_model, tmp_path_factory):
    model = random_model(request.param, grid=2)
    return model, export_tflite(model, tmp_path_factory.mktemp("lite") / "model.tflite")


@pytest.fixture(scope="module")
def exported(small_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("lite") / "small.tflite"
    return export_tflite(Captioner.load(small_run.folder), out)


def graphs(path):
    """The op names of each signature's own subgraph, and of all subgraphs."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    names = [OPS[max(c.builtinCode, c.deprecatedBuiltinCode)] for c in model.operatorCodes]
    ops = [{names[op.opcodeIndex] for op in graph.operators} for graph in model.subgraphs]
    return {s.signatureKey.decode(): ops[s.subgraphIndex] for s in model.signatureDefs}, set(names)


def check_op_versions(path, runtime, newer):
    """No op is past version 1 but those of `newer`, and the file runs on `runtime`."""
    content = path.read_bytes()
    for code in schema.ModelT.InitFromPackedBuf(content).operatorCodes:
        name = OPS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        assert code.version <= newer.get(name, 1), name
    assert tuple(map(int, tflite._oldest_runtime(content).split(".")[:2])) <= runtime


@pytest.mark.slow
def test_every_search_gives_the_keras_caption_and_score(pair):
    model, lite, images = pair[0], LiteCaptioner(pair[1]), sample_scenes(12, seed=2)
    features = model.encoder(np.stack(images)).numpy()  # unrounded: random weights magnify rounding
    for beam, penalty in (1, 1.0), (3, 1.0), (40, 0.5):
        search = replace(model.search, beam=beam, length_penalty=penalty)
        expected, found = model.describe_features(features, search), lite.describe(images, search)
        assert [c.text for c in found] == [c.text for c in expected]
        np.testing.assert_allclose(
            [c.score for c in found], [c.score for c in expected], atol=0.002
        )
    greedy = lite.caption(images, beam=1)
    assert [lite.text(lite.greedy_tokens(image)) for image in images] == greedy
    assert len(set(greedy)) > 1


def test_the_file_keeps_the_contract(pair):
    model, path = pair
    signatures, used = graphs(path)
    assert set(signatures) == {"caption", "encode", "step"}
    assert not used & {"CUSTOM", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"}
    assert "WHILE" in signatures["caption"]
    assert not (signatures["encode"] | signatures["step"]) & {"WHILE", "IF"}
    check_op_versions(path, *RUNTIMES["none"])

    interpreter, edges = Interpreter(str(path)), {}
    for name in signatures:
        runner = interpreter.get_signature_runner(name)
        for key, tensor in (runner.get_input_details() | runner.get_output_details()).items():
            assert min(tensor["shape_signature"]) > 0
            edges[key] = tensor["dtype"], tensor["shape"].tolist()
    assert edges["image"] == (np.uint8, [1, 64, 64, 3]) and edges["token"] == (np.int32, [1])
    assert edges["tokens"] == (np.int32, [1, 8]) and edges["logits"] == (np.float32, [1, 15])
    assert edges["state"] == edges["next_state"] and edges["context"][0] == np.float32

    inside = zipfile.ZipFile(path).read("vocab.txt")
    assert inside == path.with_name("vocab.txt").read_bytes()
    assert tuple(inside.decode().splitlines()) == model.vocabulary.tokens


@pytest.mark.slow
@pytest.mark.parametrize(("quantize", "share"), [("float16", 0.7), ("int8", 0.5)])
def test_quantised_files_are_smaller_and_score_alike(
    quantize, share, exported, small_run, scenes, cli, tmp_path
):
    out = tmp_path / "new" / "x.tflite"
    flags = ["--format", "tflite", "--quantize", quantize, "--out", out]
    result = cli("export", small_run.folder, *flags)
    assert result.exit_code == 0 and "on 8 of your photos" in result.stderr, result.stderr
    assert ("TensorFlow Lite 2.17.0" in result.stderr) == (quantize == "int8")
    check_op_versions(out, *RUNTIMES[quantize])
    assert out.stat().st_size < share * exported.stat().st_size
    keras, plain, small = (
        json.loads(cli("evaluate", model, scenes, "--json").stdout)
        for model in (small_run.folder, exported, out)
    )
    assert plain == keras and small["cider"] == pytest.approx(keras["cider"], rel=0.2)


@pytest.mark.slow
def test_an_export_that_disagrees_leaves_nothing(random_model, tmp_path, monkeypatch):
    unpack = lite_graph.Packing.unpack

    def swapped(packing, vector):
        parts = unpack(packing, vector)
        return parts | {"h": parts["c"], "c": parts["h"]} if "c" in parts else parts

    monkeypatch.setattr(lite_graph.Packing, "unpack", swapped)
    with pytest.raises(InputError, match="export is wrong.*logits of the float32 export differ"):
        export_tflite(random_model(), tmp_path / "new" / "x.tflite")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def conversions(small_run):
    """A trained model, and its converted graph by quantisation."""
    model = Captioner.load(small_run.folder)
    archive = lite_graph.lite_archive(model, model.search)
    with tflite.temporary_saved_model(archive) as graph:
        return model, {form: tflite.converted(graph, form) for form in ("none", "int8")}


def damaged_copies(content):
    """The file with 16 bytes of one stored tensor inverted, for each tensor of any size."""
    copy = bytearray(content)
    model = schema.ModelT.InitFromPackedBuf(copy)
    for buffer in {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}:
        if (data := model.buffers[buffer].data) is not None and len(data) >= 128:
            data[64:80] ^= 0x7F
            yield bytes(copy)
            data[64:80] ^= 0x7F


@pytest.mark.slow
def test_a_few_damaged_weights_in_any_int8_tensor_are_found(conversions):
    files = conversions[1]
    lite_weights.check_weights(files["int8"], files["none"])
    copies = list(damaged_copies(files["int8"]))
    assert len(copies) > 5
    for copy in copies:
        with pytest.raises(InputError, match="its weights"):
            lite_weights.check_weights(copy, files["none"])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["weights", "graph"])
def test_a_slightly_wrong_int8_file_is_refused(fault, conversions, tmp_path, monkeypatch):
    model, files = conversions
    if fault == "weights":
        files = files | {"int8": next(damaged_copies(files["int8"]))}
    else:  # within int8's own tolerance
        pixels = LiteCaptioner._pixels
        monkeypatch.setattr(LiteCaptioner, "_pixels", lambda *given: pixels(*given) // 8 * 8)
    monkeypatch.setattr(tflite, "converted", lambda graph, form: files[form])
    with pytest.raises(InputError, match="its weights" if fault == "weights" else "float32 export"):
        export_tflite(model, tmp_path / "x.tflite", "int8")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("data", ["flickr8k", "/moved/away"])
def test_a_run_whose_data_is_absent_has_no_photos(data, small_run, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.retrieve", None)
    assert len(validation_photos(small_run.folder)) == 24
    settings = shutil.copytree(small_run.folder, tmp_path / "run") / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"data": data}))
    assert validation_photos(settings.parent) == []


@pytest.mark.slow
def test_captioning_never_imports_tensorflow_and_is_quiet(exported, tmp_path):
    Image.fromarray(sample_scenes(1)[0]).save(tmp_path / "a.png")
    (tmp_path / "b.jpg").write_text("not a photo")
    program = (
        "import sys; sys.modules.update(tensorflow=None, keras=None)\n"
        "from kerascap_cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "caption", tmp_path, "--model", exported, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert json.loads(done.stdout)["caption"] == LiteCaptioner(exported).caption(tmp_path / "a.png")
    # LiteRT's native code announces its delegate, and has no switch for that.
    (message,) = [line for line in done.stderr.splitlines() if "XNNPACK" not in line]
    assert done.returncode == 1 and "b.jpg" in message


def test_the_example_client_gives_the_greedy_caption_of_a_turned_photo(pair, tmp_path, capsys):
    photos = [tmp_path / f"{n}.jpg" for n in range(4)]
    exif = Image.Exif()
    exif[0x0112] = 6
    for photo, scene in zip(photos, sample_scenes(4), strict=True):
        Image.fromarray(scene).resize((200, 120)).save(photo, exif=exif)
    runpy.run_path(str(ROOT / "examples/lite/caption.py"))["main"](str(pair[1]), *map(str, photos))
    printed = [line.partition(".jpg: ")[2] for line in capsys.readouterr().out.splitlines()]
    assert printed == pair[0].caption(photos, beam=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "cut short"),
        (lambda content: content[:9000] + bytes(99) + content[9099:], "not as it was exported"),
        (lambda content: content.replace(b'"decoder"', b'"Decoder"'), "cut short or changed"),
    ],
)
def test_a_damaged_file_gets_a_message(change, message, exported, tmp_path):
    (tmp_path / "x.tflite").write_bytes(change(exported.read_bytes()))
    with pytest.raises(InputError, match=message):
        LiteCaptioner(tmp_path / "x.tflite")


@pytest.mark.slow
def test_an_export_replaces_its_own_kind_and_says_whose_the_vocabulary_is(
    exported, random_model, tmp_path, capsys
):
    for name in "a.tflite", "b.tflite":
        shutil.copy(exported, tmp_path / name)
    shutil.copy(exported.with_name("vocab.txt"), tmp_path)
    export_tflite(random_model("merge"), tmp_path / "a.tflite")
    assert "For b.tflite, use the copy" in capsys.readouterr().err
    assert "##able" in (tmp_path / "vocab.txt").read_text("utf-8")


def test_threads_load_and_share_a_model_and_keep_standard_error(exported):
    before, images = os.fstat(2), sample_scenes(16)
    with ThreadPoolExecutor(4) as pool:
        lite, *_ = pool.map(LiteCaptioner, [exported] * 16)
        assert list(pool.map(lite.caption, images)) == lite.caption(images)
    assert os.path.samestat(os.fstat(2), before)


def test_a_tilde_after_an_equals_sign_is_home(exported, scenes, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Image.fromarray(sample_scenes(1)[0]).save("a.png")
    assert cli("evaluate", exported, scenes, "--results=~/r.json").exit_code == 0
    for _ in range(2):  # the second time, the sheet lies among the photos
        result = cli("caption", ".", "--model", exported, "--show=~/s.png")
        assert result.exit_code == 0 and result.stdout.count(".png: ") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "r.json", "s.png"]


def test_what_a_tflite_file_cannot_do_is_refused(exported, scenes, cli, tmp_path):
    assert "value network" in cli("evaluate", exported, scenes, "--lookahead", 0.5).stderr
    assert "is an export" in cli("export", exported, "--format", "tflite", "--out", exported).stderr
    assert "does not exist" in cli("evaluate", tmp_path / "none.tflite", scenes).stderr


@pytest.mark.parametrize(
    ("existing", "flags", "message"),
    [
        ("x.tflite", ["tflite", "x.tflite"], "not a kerascap export"),
        ("vocab.txt", ["tflite", "x.tflite"], "would replace it"),
        ("model.json", ["tflite", "x.tflite"], "inside a model folder"),
        ("x", ["tflite", "x/y.tflite"], "Cannot write"),
        ("x.bin", ["tflite", "x.bin"], "ends in .tflite"),
        ("x", ["savedmodel", "x"], "is a file"),
        ("saved_model.pb", ["savedmodel", "."], "is one version"),
        ("run.json", ["savedmodel", "."], "a model or a run"),
        ("x", ["tflite", "y.tflite", "--webp"], "is for --format savedmodel"),
        ("x", ["tflite", "y.tflite", "--photos", "x"], "None of the photos"),
        ("x", ["savedmodel", "y", "--quantize", "int8"], "is for --format tflite"),
    ],
)
def test_an_export_destroys_nothing(existing, flags, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = "1234TFL3" if existing.endswith("tflite") else "<pad>\n<start>\n<end>\n<unk>\nmine\n"
    Path(existing).write_text(mine)
    form, *rest = flags
    result = cli("export", FIXTURES / "format-1" / "merge", "--format", form, "--out", *rest)
    assert result.exit_code == 1 and message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [mine]


def test_other_tags_for_one_photo_fail_only_a_file_that_rounds_nothing():
    logits = np.random.default_rng(0).normal(size=(2, 3, 9))
    expected = KerasOutputs([], "photos", None, np.full((2, 3), 5), logits, DEFAULT_IDS, False)
    one_differs = np.stack([logits[0], -logits[1]])
    expected.check_logits(one_differs, "int8")
    for outputs, found, form in [
        (expected, -logits, "int8"),
        (expected, one_differs, "none"),
        (expected, logits * [[[1]], [[np.nan]]], "float16"),
        (replace(expected, exact=True), one_differs, "int8"),
    ]:
        with pytest.raises(InputError, match="export is wrong"):
            outputs.check_logits(found, form)
