"""`kerascap export`: every check that needs no TensorFlow, then the export, then what is next."""

import shlex
from pathlib import Path

from kerascap._support.console import say
from kerascap._support.paths import user_path
from kerascap.errors import InputError
from kerascap.export.targets import check_saved_model_target, check_tflite_target
from kerascap.formats.search import Search
from kerascap.inference.loading import open_captioner


def export_command(
    model: str,
    form: str,
    out: Path,
    quantize: str,
    beam: int | None,
    lookahead: float | str | None,
    encoder_weights: str | None,
) -> Path:
    """Returns the file, or the new version's folder."""
    out = user_path(out)
    Search().overridden(beam=beam)
    if form == "savedmodel" and quantize != "none":
        raise InputError(f"--quantize {quantize} is for --format tflite. Leave it out.")
    (check_tflite_target if form == "tflite" else check_saved_model_target)(out)
    captioner = open_captioner(model, encoder_weights)
    search = captioner.choose_search(beam, lookahead)

    from kerascap.export import export_saved_model, export_tflite

    if form == "tflite":
        written = export_tflite(captioner, out, quantize, search)
    else:
        written = export_saved_model(captioner, out, search)
    files = written.rglob("*") if written.is_dir() else [written]
    size = sum(file.stat().st_size for file in files if file.is_file())
    say(f"Wrote {written} ({size / 1e6:.3g} MB). Try it:")
    say(f"    kerascap caption photo.jpg --model {shlex.quote(str(out))}")
    return written
