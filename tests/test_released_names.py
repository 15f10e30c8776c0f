"""A program written against a release keeps working: its imports, calls and command lines."""

import ast
import json
import pkgutil
import re
import subprocess
import sys
from inspect import Parameter, signature
from pathlib import Path

import pytest

from kerascap._aliases import ALIASES
from tests import surface

ROOT = Path(__file__).parents[1]
RELEASE = json.loads((ROOT / "tests" / "fixtures" / "names-0.1.0.json").read_text())
POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def parsed(text):
    return signature(eval(f"lambda {text[1:-1]}: None"))


def broken_calls(released, current):
    """Why a call that the `released` signature took would fail now, or mean something else."""
    old, new = (list(parsed(text).parameters.values()) for text in (released, current))
    kinds, by_name = {p.kind for p in new}, {p.name: p for p in new}
    for position, p in enumerate(old):
        now = by_name.get(p.name)
        if p.kind in VARIADIC:
            if p.kind not in kinds:
                yield f"{p} is gone"
        elif p.kind in POSITIONAL:
            if not now or now.kind not in POSITIONAL or new.index(now) != position:
                yield f"{p.name} is no longer argument {position}"
        elif not now and Parameter.VAR_KEYWORD not in kinds:
            yield f"{p.name} is gone"
        if now and p.default not in (p.empty, ...) and now.default != p.default:
            yield f"{p.name} no longer defaults to {p.default!r}"
    required = {p.name for p in old if p.default is p.empty}
    for p in new:
        if p.kind not in VARIADIC and p.default is p.empty and p.name not in required:
            yield f"{p.name} is now required"


@pytest.mark.parametrize(
    ("current", "fault"),
    [
        ("(a, b=1, c=2, *, d=3)", None),
        ("(a=0, b=1, **options)", None),
        ("(a, c=2, b=1)", "b is no longer argument 1"),
        ("(a, *, b=1)", "b is no longer argument 1"),
        ("(a, b=2)", "b no longer defaults to 1"),
        ("(a, b=1, *, c)", "c is now required"),
    ],
)
def test_the_comparison_tells_a_wider_signature_from_a_broken_one(current, fault):
    assert next(broken_calls("(a, b=1)", current), None) == fault


def faults(name):
    now = surface.described(pkgutil.resolve_name(name))
    for path, released in RELEASE["names"].items():
        if not f"{path}.".startswith(f"{name}."):
            continue
        current = now.get(path.removeprefix(name))
        if current is None:
            yield f"{path} is gone"
        elif released.startswith("def") and not current.startswith("def"):
            yield f"{path} is no longer a function"
        elif released.startswith("def"):
            yield from (f"{path}: {why}" for why in broken_calls(released[3:], current[3:]))
        elif released != "...":
            old, new = ast.literal_eval(released), ast.literal_eval(current)
            if not (set(old) <= set(new) if isinstance(old, list | tuple) else old == new):
                yield f"{path} was {released} and is {current}"


@pytest.mark.parametrize("name", [n for n in RELEASE["names"] if "." not in n.partition(":")[2]])
def test_a_name_keeps_its_calls_members_and_value(name):
    assert list(faults(name)) == []


@pytest.mark.parametrize("package", RELEASE["exported"])
def test_a_star_import_gives_all_that_it_gave(package):
    scope = {}
    exec(f"from {package} import *", scope)
    assert set(RELEASE["exported"][package]) - set(scope) == set()


@pytest.mark.parametrize(("old", "new"), ALIASES.items())
def test_an_alias_gives_the_thing_itself(old, new):
    assert pkgutil.resolve_name(f"kerascap.{old}") is pkgutil.resolve_name(f"kerascap.{new}")


def test_the_project_itself_imports_no_module_that_has_moved():
    moved = "|".join(re.escape(old) for old in ALIASES if ":" not in old)
    files = [
        file
        for folder in ("kerascap", "cli", "benchmarks", "tests", "examples", "docs")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".md") and "node_modules" not in file.parts
    ]
    pattern = re.compile(rf"(from|import) kerascap\.({moved})\b")
    users = [file.name for file in files if pattern.search(file.read_text("utf-8"))]
    assert users == [Path(__file__).name]


def test_an_old_path_is_the_same_module_and_an_attribute_of_its_package():
    """In a new process, where nothing else has imported it."""
    program = (
        "import sys, kerascap\n"
        "old = kerascap.lite\n"
        "import kerascap.lite, kerascap.inference.lite\n"
        "assert old is kerascap.lite is kerascap.inference.lite\n"
        "assert old.__spec__.name == 'kerascap.inference.lite'\n"
        "assert issubclass(kerascap.errors.InputError, ValueError)\n"
        "assert kerascap.data.images.load_image and kerascap.text.PAD == 0\n"
        "assert kerascap.metrics.settings.Bootstrap is kerascap.metrics.Bootstrap\n"
        "assert not hasattr(kerascap, 'nothing') and not hasattr(kerascap.data, 'nothing')\n"
        "assert 'tensorflow' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("command", RELEASE["commands"])
def test_a_command_takes_all_that_it_took(command):
    released, current = RELEASE["commands"][command], surface.commands()[command]
    for flag, about in released.items():
        old, new = (set(text.split(", ")) for text in (about, current.get(flag, "gone")))
        if not any(word.startswith("=") for word in new):  # it now takes any name
            old = {word for word in old if not word.startswith("=")}
        assert old - {"required"} <= new, flag
    required = {flag for flag, about in current.items() if "required" in about}
    assert {flag for flag in required if "required" not in released.get(flag, "")} == set()
