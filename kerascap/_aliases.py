"""Import paths of earlier releases, and where what they named lives now."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

# A released module, or a released `module:name`, and its place now; all within kerascap.
ALIASES = {
    "captioner": "inference.captioner",
    "decoding": "formats.search",
    "evaluation": "inference.evaluation",
    "lite": "inference.lite",
    "model_folder": "formats.model_folder",
    "decoders.decoder": "layers.decoder",
    "decoders.grid": "layers.grid",
    "decoders.layout": "layers.layout",
    "decoders.lstm": "layers.lstm",
    "decoders.network": "layers",
    "decoders.tokens": "layers.tokens",
    "training.run_folder": "runs.run_folder",
    "training.settings": "runs.settings",
    "export:SavedModelCaptioner": "inference.saved_model:SavedModelCaptioner",
    "text:PAD": "text.special:DEFAULT_IDS.pad",
    "text:START": "text.special:DEFAULT_IDS.start",
    "text:END": "text.special:DEFAULT_IDS.end",
    "text:UNKNOWN": "text.special:DEFAULT_IDS.unknown",
    "training:Settings": "runs.settings:Settings",
    "training:train": "runs.launch:train",
}

Lookup = Callable[[str], Any]


def with_released_names(
    package: str, names: Sequence[str], lookup: Lookup | None = None
) -> tuple[Lookup, list[str]]:
    """A package's `__getattr__` and `__all__`: its own, and the names that have left it."""
    prefix = package.removeprefix("kerascap.") + ":"
    moved = {old[len(prefix) :]: new for old, new in ALIASES.items() if old.startswith(prefix)}

    def find(name: str) -> Any:
        if name in moved:
            module, _, path = moved[name].partition(":")
            return attrgetter(path)(importlib.import_module(f"kerascap.{module}"))
        if lookup is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return lookup(name)

    return find, sorted([*names, *moved])


class _MovedModules(MetaPathFinder, Loader):
    """Importing an old path gives the very module that took its place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == "kerascap" and module in ALIASES else None

    def exec_module(self, module: ModuleType) -> None:
        new = ALIASES[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = importlib.import_module(f"kerascap.{new}")


def install() -> None:
    sys.meta_path.append(_MovedModules())
