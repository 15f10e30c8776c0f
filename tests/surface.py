"""What a program can use of kerascap, as JSON. Run against a release, it writes that one's fixture:

PYTHONPATH=RELEASE python tests/surface.py > tests/fixtures/names-VERSION.json
"""

import ast
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Mapping

import click

import kerascap
from kerascap_cli.main import main

# In no `__all__`, but the docs or examples import from them. All that they define counts.
MODULES = [
    "kerascap.data.images",
    "kerascap.errors",
    "kerascap.features.batches",
    "kerascap.features.examples",
    "kerascap.lite",
    "kerascap.training.rollouts",
    # These define what the others take and return.
    "kerascap.captioner",
    "kerascap.decoding",
    "kerascap.evaluation",
    "kerascap.model_folder",
    "kerascap.training.run_folder",
]
LEFT_OUT = {"__version__", "parse_versioned", "read_versioned"}


def packages():
    """Each package that has an `__all__`, by name."""
    names = [m.name for m in pkgutil.iter_modules(kerascap.__path__, "kerascap.") if m.ispkg]
    found = {name: importlib.import_module(name) for name in ["kerascap", *names]}
    return {name: package for name, package in found.items() if hasattr(package, "__all__")}


def literal(value):
    """The value as source, or `...` if it has no plain form."""
    try:
        return repr(value) if ast.literal_eval(repr(value)) == value else "..."
    except (SyntaxError, ValueError):
        return "..."


def signature(function):
    """As in a `def`, without annotations."""
    parameters = []
    for p in inspect.signature(function).parameters.values():
        default = p.empty if p.default is p.empty else Source(literal(p.default))
        parameters.append(p.replace(annotation=p.empty, default=default))
    return f"def{inspect.Signature(parameters)}"


class Source(str):
    __repr__ = str.__str__


def constructor(kind):
    """A named tuple's is `__new__`, and a class with neither takes no arguments."""
    if kind.__init__ is not object.__init__:
        return kind.__init__
    return kind.__new__ if kind.__new__ is not object.__new__ else lambda self: None


def members(kind):
    """Public methods and attributes, those that its constructor sets too; not Keras's own."""
    names = set()
    for base in (base for base in kind.__mro__ if base.__module__.startswith("kerascap")):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for node in ast.walk(ast.parse(inspect.getsource(base))):
            match node:
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    names.add(name)
    protocols = {"__call__", "__getitem__", "__iter__", "__len__"}
    return sorted(name for name in names if name in protocols or not name.startswith("_"))


def described(thing):
    """One line for a function or a value; for a class, one for it and one for each member."""
    if isinstance(thing, type):
        own = {"": signature(constructor(thing))}
        for name in members(thing):
            member = getattr(thing, name, None)
            is_method = inspect.isroutine(member) and callable(member)
            own[f".{name}"] = signature(member) if is_method else "..."
        return own
    if inspect.isroutine(thing):
        return {"": signature(thing)}
    return {"": literal(list(thing) if isinstance(thing, Mapping) else thing)}


def commands():
    """Each command's arguments and flags: how each is given, and its choices."""
    context, found = click.Context(main), {}
    for name in main.list_commands(context):
        found[name] = {}
        for number, p in enumerate(main.get_command(context, name).params):
            takes = "flag" if getattr(p, "is_flag", False) else f"{p.nargs} value"
            about = [takes, *["required"] * p.required, *["multiple"] * p.multiple]
            about += sorted(f"={choice}" for choice in getattr(p.type, "choices", ()))
            spellings = [f"argument {number}"] if isinstance(p, click.Argument) else p.opts
            found[name] |= dict.fromkeys([*spellings, *p.secondary_opts], ", ".join(about))
    return found


def surface():
    names = {name: list(package.__all__) for name, package in packages().items()}
    exported = dict(names)
    for module in MODULES:
        source = inspect.getsource(importlib.import_module(module))
        names[module] = re.findall(r"^(?:def |class |(?=\w+ = ))([a-zA-Z]\w*)", source, re.M)
    lines = {
        f"{module}:{name}{member}": text
        for module in names
        for name in names[module]
        if name not in LEFT_OUT
        for member, text in described(getattr(importlib.import_module(module), name)).items()
    }
    return {"exported": exported, "names": lines, "commands": commands()}


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
