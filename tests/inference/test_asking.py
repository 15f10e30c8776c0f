"""--style, --prompt and --prefix."""

import json
import re

import numpy as np
import pytest

from kerascap.data import load_data
from kerascap.errors import InputError
from kerascap.formats.search import Caption
from kerascap.inference import asking, open_model
from kerascap.inference.candidates import Writer
from kerascap.text.special import DEFAULT_IDS


@pytest.fixture
def saying(monkeypatch):
    """The base model writes this text, a character a token."""

    def install(text):
        tokens = [*map(ord, text), DEFAULT_IDS.end]

        def step(count, token):
            return 20.0 * (np.arange(128) == tokens[count]), count + 1

        writer = Writer(step, 0, DEFAULT_IDS, lambda ids: "".join(map(chr, ids)).strip())
        monkeypatch.setattr(asking, "_writer", lambda *_: writer)

    return install


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" It is red. It is big. It is old.", " It is red. It is big."),
        (" It is Mrs. Li, e.g. here.", " It is Mrs. Li, e.g. here."),
        (" It is 3.50 at St. Jo.\nDr. J. Doe sits! No.", " It is 3.50 at St. Jo. Dr. J. Doe sits!"),
        (' It says "Stop." ' + "and on " * 30, ' It says "Stop."'),
        (" and on" * 30, ""),
    ],
)  # fmt: skip
def test_details_follow_the_short_caption_and_end_on_a_whole_sentence(saying, written, kept):
    saying(written)
    assert asking.in_detail(None, None, Caption("A sign", -1.0)).text == f"A sign.{kept}"


@pytest.mark.parametrize(
    ("written", "kept"),
    [("STOP", "STOP"), ("Yes. It is\nred", "Yes. It is red"), ("Yes. " + "no " * 60, "Yes.")],
)
def test_an_answer_is_whole_unless_it_is_too_long(saying, written, kept):
    saying(written)
    assert asking.answer(None, None, "What?").text == kept


def test_an_answer_that_is_cut_shows_it(saying):
    saying("no " * 60)
    assert asking.answer(None, None, "What?").text.endswith("…")


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"style": "long"}, "short or detailed"),
        ({"prompt": " "}, "empty"),
        ({"prompt": "?" * 2001}, "at most 2,000"),
        ({"prefix": 3}, "must be text"),
        ({"prompt": "What?", "style": "detailed"}, "either"),
    ],
)
def test_a_bad_request_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        asking.Request(**asked)


@pytest.mark.slow
def test_any_model_takes_a_prefix_and_a_small_one_names_one_that_takes_prompts(
    small_run, scenes, cli, tmp_path
):
    photo, model = load_data(scenes).split("test")[0].path, open_model(small_run.folder)
    assert model.caption([photo], prefix="ohwx, ") == [f"ohwx, {model.caption(photo)}"]
    with pytest.raises(InputError, match="`general` can"):
        model.caption(photo, style="detailed")

    def caption(*flags):
        table = tmp_path / "t.csv"
        return cli("caption", photo, "--model", small_run.folder, "--json", "--out", table, *flags)

    plain, prefixed = (json.loads(caption(*flags).stdout) for flags in ([], ["--prefix", "ohwx"]))
    assert prefixed["caption"] == f"ohwx {plain['caption']}"
    assert prefixed["confidence"] == plain["confidence"]
    assert caption("--prefix", "ohwx").stdout == ""
    refused = caption("--prompt", "What?")
    assert refused.exit_code == 1 and "general" in refused.stderr


@pytest.mark.slow
def test_the_default_model_reads_a_sign_and_adds_details(real_data, cli, tmp_path):
    from PIL import Image, ImageDraw, ImageFont

    sign = Image.new("RGB", (400, 300), "navy")
    ImageDraw.Draw(sign).text((40, 100), "BAKERY", "white", ImageFont.load_default(80))
    sign.save(tmp_path / "sign.png")
    asked = cli("caption", tmp_path / "sign.png", "--json", "--prompt", "What does the sign say?")
    assert "bakery" in json.loads(asked.stdout)["caption"].lower()
    photo, model = sorted((real_data / "coco-sample" / "val2017").glob("*.jpg"))[0], open_model()
    detailed = model.caption(photo, style="detailed")
    assert re.fullmatch(rf"{re.escape(model.caption(photo))}( [A-Z][^.]+\.){{1,2}}", detailed)
