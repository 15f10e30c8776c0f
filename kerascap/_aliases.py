"""Import paths of earlier releases, and where what they named lives now."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any

# A released module, or a released `module:name`, and where it is now; all within kerascap.
# A module that keeps its path and loses a name ends with `__getattr__ = released_names(__name__)`.
ALIASES = {
    "captioner": "inference.captioner",
    "decoding": "formats.search",
    "evaluation": "inference.evaluation",
    "lite": "inference.lite",
    "manifest": "formats.manifest",
    "model_folder": "formats.model_folder",
    "decoders.decoder": "layers.decoder",
    "decoders.grid": "layers.grid",
    "decoders.layout": "layers.layout",
    "decoders.lstm": "layers.lstm",
    "decoders.network": "layers",
    "decoders.normalization": "layers.normalization",
    "decoders.prefix_tree": "layers.prefix_tree",
    "decoders.softmax": "layers.softmax",
    "decoders.tokens": "layers.tokens",
    "decoders.weights": "layers.weights",
    "encoders.weights": "encoders.lookup",
    "export.session": "inference.saved_model",
    "features.rows": "features.table",
    "metrics.settings": "metrics.protocols",
    "training.launch": "runs.launch",
    "training.run_folder": "runs.run_folder",
    "training.settings": "runs.settings",
    "training.settings_file": "runs.settings_file",
    "data.checking:verified_data": "data.checking:checked_data",
    "data.loading:read_data": "data.loading:parse_captions",
    "decoders.network:CaptionNetwork": "layers.network:ImageTextNetwork",
    "decoders.network:shortened": "layers.network:rescaled",
    "encoders.weights:encoder_revision": "encoders.revisions:encoder_revision",
    "evaluation:open_captioner": "inference.loading:open_captioner",
    "evaluation:open_model": "inference.loading:open_model",
    "export:SavedModelCaptioner": "inference.saved_model:SavedModelCaptioner",
    "manifest:FORMAT_VERSION": "formats.versions:FORMAT_VERSION",
    "model_folder:FORMAT_VERSION": "formats.versions:FORMAT_VERSION",
    "text:PAD": "text.special:DEFAULT_IDS.pad",
    "text:START": "text.special:DEFAULT_IDS.start",
    "text:END": "text.special:DEFAULT_IDS.end",
    "text:UNKNOWN": "text.special:DEFAULT_IDS.unknown",
    "training:Settings": "runs.settings:Settings",
    "training:train": "runs.launch:train",
}

Lookup = Callable[[str], Any]


def released_names(module: str, lookup: Lookup | None = None) -> Lookup:
    """A module's `__getattr__`: the names that have left it, its submodules, then `lookup`."""
    moved = _moved_from(module)

    def find(name: str) -> Any:
        if name in moved:
            home, _, path = moved[name].partition(":")
            return attrgetter(path)(importlib.import_module(f"kerascap.{home}"))
        is_package = "__path__" in vars(sys.modules[module])
        may_be_module = is_package and name.isidentifier() and not name.startswith("_")
        if may_be_module and importlib.util.find_spec(f"{module}.{name}"):
            return importlib.import_module(f"{module}.{name}")
        if lookup is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return lookup(name)

    return find


def with_released_names(
    package: str, names: Sequence[str], lookup: Lookup | None = None
) -> tuple[Lookup, list[str]]:
    """A package's `__getattr__` and `__all__`: its own, and the names that have left it."""
    return released_names(package, lookup), sorted([*names, *_moved_from(package)])


def _moved_from(module: str) -> dict[str, str]:
    prefix = module.removeprefix("kerascap.") + ":"
    return {old[len(prefix) :]: new for old, new in ALIASES.items() if old.startswith(prefix)}


class _MovedModules(MetaPathFinder, Loader):
    """Importing an old path gives the very module that took its place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == "kerascap" and module in ALIASES else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__
        new = importlib.import_module(f"kerascap.{ALIASES[old.partition('.')[2]]}")
        sys.modules[old] = new
        if _moved_from(old):
            vars(new)["__getattr__"] = released_names(old, vars(new).get("__getattr__"))


def install() -> None:
    sys.meta_path.append(_MovedModules())
