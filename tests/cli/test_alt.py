"""`alt` on sites as people save them."""

import codecs
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kerascap.destinations.page import Page
from kerascap.errors import InputError
from kerascap.formats.calibration import Calibration
from kerascap.formats.search import Caption, Search
from kerascap.inference.base import BaseCaptioner


def save(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def names_in(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def read(name):
    return Path(name).read_bytes().decode()


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """site/a.png, and a table that calls it a café."""
    monkeypatch.chdir(tmp_path)
    save({"site/a.png": "a", "t.csv": "image,caption\nsite/a.png,a café\n"})


@pytest.fixture
def alt(cli):
    return lambda *words: cli("alt", *words, "--from", "t.csv")


class Fake(BaseCaptioner):
    """It is sure of red pictures."""

    image_size, calibration, calls = 8, Calibration(0.0, 1.0), 0

    def choose_search(self, beam=None, lookahead=None):
        return Search()

    def describe_images(self, images, search):
        self.calls += len(images)
        return [Caption("red" if image[0, 0, 0] else "perhaps black", -1.0) for image in images]

    def confidence(self, caption, image):
        return 0.9 if caption.text == "red" else 0.2


@pytest.fixture
def model(monkeypatch):
    fake = Fake()
    monkeypatch.setattr("kerascap_cli.alt.open_with", lambda *_: (fake, Search()))
    for name, level in {"red": 255, "black": 0}.items():
        Image.fromarray(np.full((8, 8, 3), [level, 0, 0], np.uint8)).save(f"site/{name}.png")
    return fake


def test_a_diff_then_writing_then_nothing(alt, cli):
    save({"site/p.md": "one\ntwo\n![](a.png)"})
    checked = cli("alt", "site", "--check")
    assert (checked.exit_code, checked.stdout) == (1, "site/p.md:3: no alt text for a.png\n")
    shown = alt("site")
    assert shown.exit_code == 0 and read("site/p.md") == "one\ntwo\n![](a.png)"
    end = "\n\\ No newline at end of file\n"
    header = "--- site/p.md\n+++ site/p.md\n@@ -2,2 +2,2 @@\n"
    assert shown.stdout == f"{header} two\n-![](a.png){end}+![a café](a.png){end}"
    assert alt("site", "--write").stdout == shown.stdout
    assert read("site/p.md") == "one\ntwo\n![a café](a.png)"
    written = Path("site/p.md").stat()
    assert alt("site", "--write").stdout == ""
    assert Path("site/p.md").stat().st_ino == written.st_ino
    assert cli("alt", "site", "--check").exit_code == 0
    assert names_in("site") == ["a.png", "p.md"]


def test_what_a_model_cannot_do_is_listed_and_counted(cli, model):
    names = "red.png black.png a.png b.svg gone.png //x.example/red.png data:,x {{x}} red.png"
    page = "".join(f"![]({name})\n" for name in names.split()) + "`![](red.png)`"
    save({"site/p.md": page, "site/b.svg": "<svg/>"})
    result = cli("alt", "site", "--write")
    assert read("site/p.md") == page.replace("[](red.png)\n", "[red](red.png)\n")
    assert model.calls == 2 and result.exit_code == 1
    assert 'site/p.md:2: unsure (0.20) of "perhaps black" for site/black.png' in result.stderr
    assert "site/p.md:5: there is no file gone.png" in result.stderr
    assert (
        "Left alone: 1 in code or comments, 1 unsure, 1 that cannot be read, 1 of a type that no "
        "model reads, 1 with a missing file, 1 remote, 1 embedded, 1 with an address from a "
    ) in result.stderr
    assert len(cli("alt", "site", "--check").stdout.splitlines()) == 7


def test_a_tables_unsure_rows_wait_until_they_are_corrected(alt):
    save({"site/p.md": "![](a.png)"})
    save({"t.csv": "image,caption,score,confidence\nsite/a.png,a guess,-9,0.2\n"})
    assert "1 unsure" in alt("site", "--write").stderr and read("site/p.md") == "![](a.png)"
    save({"t.csv": "image,caption\nsite/other.png,a cat\n"})
    assert "no caption for site/a.png" in alt("site", "--write").stderr
    save({"t.csv": "image,caption,score,confidence\nsite/a.png,a [dog],,0.2\n"})
    alt("site", "--write")
    assert read("site/p.md") == "![a &#91;dog&#93;](a.png)"


def test_no_model_is_opened_to_check_or_when_there_is_nothing_to_caption(cli, monkeypatch):
    monkeypatch.setattr("kerascap_cli.alt.open_with", None)
    save({"site/p.md": "![](a.png)", "site/q.md": "![](gone.png)", "site/r.md": "![][text]"})
    assert cli("alt", "site", "--check", "--model", "no-such-model").exit_code == 1
    assert cli("alt", "site/q.md").exit_code == 0
    text = cli("alt", "site/r.md", "--check")
    assert text.exit_code == 0 and "as text" in text.stderr


@pytest.mark.parametrize(
    ("files", "named", "page", "address", "photo"),
    [
        ([], "site", "site/x/p.md", "../my%20caf%C3%A9.png?v=2#top", "site/my café.png"),
        ([], "site", "site/x/p.html", "img\\b.png", "site/x/img/b.png"),
        (["site/x/b.png"], "site", "site/x/p.md", "/b.png", "site/b.png"),
        (["b.png"], "site", "site/p.md", "/../b.png", "site/b.png"),
        ([], "site", "site/content/p.md", "/b.png", "site/static/b.png"),
        (
            ["site/_config.yml", "site/x/b.png"],
            "site/x/p.md",
            "site/x/p.md",
            "/b.png",
            "site/b.png",
        ),
        ([], "site/p.html", "site/p.html", "/b.png", "site/b.png"),
        (["site/mkdocs.yml"], "site", "site/docs/p.md", "../b.png", "site/docs/b.png"),
    ],
)
def test_an_address_leads_to_the_file_that_is_served(alt, files, named, page, address, photo):
    save({name: name for name in [*files, photo]} | {page: f'<img src="{address}">'})
    save({"t.csv": f"image,caption\n{photo},right\n"})
    alt(named, "--write")
    assert read(page) == f'<img alt="right" src="{address}">'


def test_a_shells_star_may_name_other_files_too(alt):
    save({"site/p.md": "![](a.png)"})
    result = alt("site/a.png", "site/p.md")
    assert result.exit_code == 0 and "a.png is passed" in result.stderr and "café" in result.stdout


@pytest.mark.parametrize("caption", [" ", "\x01"])
def test_a_blank_caption_never_marks_an_image_as_decoration(alt, caption):
    save({"site/p.md": "<img src=a.png>", "t.csv": f"image,caption\nsite/a.png,{caption}\n"})
    assert "Left alone: 1" in alt("site", "--write").stderr and "alt" not in read("site/p.md")


def test_a_base_moves_the_addresses(alt):
    save({"site/x/p.html": '<base href="/"><img src=a.png>'})
    save({"site/q.html": '<base href="https://x.example/"><img src=a.png>'})
    assert "1 remote" in alt("site", "--write").stderr
    assert "alt=" in read("site/x/p.html") and "alt=" not in read("site/q.html")


@pytest.mark.parametrize(
    ("name", "start", "encoding", "spelt"),
    [
        ("p.md", "", "utf-8", "é"),
        ("p.md", "\ufeff---\r\ntitle: é\r\n---\r\n", "utf-8", "é"),
        ("p.md", "\ufeffnaïve\r\n", "utf-16-le", "é"),
        ("P.HTM", "\ufeff", "utf-16-be", "é"),
        ("p.md", "naïve €\r", "cp1252", "&#233;"),
        ("p.html", "", "ascii", "&#233;"),
        ("p.html", "naïve", "utf-8", "é"),
        ("p.html", '<meta charset="UTF-16">', "utf-8", "é"),
        ("p.html", '<meta charset="utf-8">ï', "latin-1", "&#233;"),
        ("p.html", '<meta charset="latin1">ï', "utf-8", "&#233;"),
        ("p.html", '<meta content="text/html; charset=Shift_JIS">表', "shift_jis", "&#233;"),
    ],
)
def test_a_page_keeps_its_encoding_and_line_ends(alt, name, start, encoding, spelt):
    page = start + "<img{} src=a.png> \r\n\n\t"
    save({f"site/{name}": page.format("").encode(encoding)})
    assert alt("site", "--write").exit_code == 0
    assert Path("site", name).read_bytes() == page.format(f' alt="a caf{spelt}"').encode(encoding)


def test_a_files_name_is_read_in_the_pages_encoding(alt):
    save({"site/p.html": "<meta charset=cp1252><img src=é.png>".encode("cp1252")})
    save({"site/é.png": "é", "t.csv": "image,caption\nsite/é.png,right\n"})
    assert 'alt="right"' in alt("site").stdout


@pytest.mark.parametrize(
    "content", [b"\x89PNG\0", codecs.BOM_UTF16_LE + b"odd", b"<meta charset=klingon>"]
)
def test_a_page_that_is_no_text_fails_alone(alt, cli, content):
    save({"site/bad.html": content, "site/p.md": "![](a.png)"})
    result = alt("site", "--write")
    assert result.exit_code == 1 and "site/bad.html cannot be read" in result.stderr
    assert "café" in read("site/p.md") and Path("site/bad.html").read_bytes() == content
    assert cli("alt", "site", "--check").exit_code == 1


def test_links_and_modes_stay_and_nothing_outside_is_written(alt):
    page = "![](a.png)"
    save({"site/p.md": page, "site/locked.md": page, "outside/o.md": "![](../site/a.png)"})
    Path("site/p.md").chmod(0o750)
    Path("site/locked.md").chmod(0o444)
    links = {"a.md": "p.md", "o.md": "../outside/o.md", "out": "../outside", "loop.md": "loop.md"}
    for link, target in links.items():
        Path("site", link).symlink_to(target)
    result = alt("site", "site/p.md", "--write")
    assert result.stdout.count("+++") == 1 and read("site/p.md") == "![a café](a.png)"
    assert stat.S_IMODE(Path("site/p.md").stat().st_mode) == 0o750
    assert "locked.md cannot be written: it is read-only" in result.stderr
    assert result.exit_code == 1 and read("site/locked.md") == page
    assert "o.md is a link that leads out" in result.stderr and "café" not in read("outside/o.md")
    alt("site/o.md", "--write")
    assert Path("site/o.md").is_symlink() and "café" in read("outside/o.md")


def test_an_edit_made_while_the_model_ran_is_kept():
    save({"site/p.md": "![](a.png)"})
    page = Page(Path("site/p.md"))
    save({"site/p.md": "Edited. ![](a.png)"})
    with pytest.raises(InputError, match="changed meanwhile"):
        page.write({page.gaps[0]: "dog"})
    assert read("site/p.md") == "Edited. ![](a.png)"


@pytest.mark.slow
def test_a_kill_in_mid_write_leaves_the_old_page_and_the_next_run_tidies_up(alt):
    save({"site/p.md": "![](a.png)"})
    program = """
import os, pathlib
from kerascap_cli.main import main
def half(path, content):
    path.write_text("![a")
    os.kill(os.getpid(), 9)
pathlib.Path.write_bytes = half
main("alt site --write --from t.csv".split())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert read("site/p.md") == "![](a.png)"
    alt("site", "--write")
    assert "café" in read("site/p.md") and names_in("site") == ["a.png", "p.md"]


def test_a_page_cannot_steer_the_terminal(alt, cli):
    save({"site/\x1b[2J.md": "\x1b]0;x\x07 ![](a.png) <img src='\x1b[1m.png'>"})
    for result in (alt("site"), cli("alt", "site", "--check")):
        assert r"\x1b[2J.md" in result.stdout and "\x1b" not in result.output


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("site --write --check", 2, "not both"),
        ("site --from t.csv --model m", 2, "--from takes the place"),
        ("gone", 1, "gone: no such file"),
        ("site/a.png", 1, "Found no page"),
        ("https://x.example/docs", 1, "no path on this computer"),
        ("site --from gone.csv", 1, "gone.csv"),
        ("site --model gone", 1, "gone"),
    ],
)
def test_bad_input_gets_one_message(cli, words, status, message):
    save({"site/p.md": "![](a.png)"})
    result = cli("alt", *words.split())
    assert result.exit_code == status and message in result.stderr
    assert result.stderr.count("Error") == 1
