"""Keras models whose subclasses save and load with no `get_config` of their own."""

import inspect
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import keras

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Configurable(keras.Model):
    """Each subclass is registered with Keras, and each instance keeps its `arguments`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        package = "kerascap" if cls.__module__.startswith("kerascap.") else "Custom"
        keras.saving.register_keras_serializable(package, cls.__qualname__)(cls)
        if not hasattr(cls.__init__, "records_arguments"):
            cls.__init__ = _recording(cls.__init__)  # type: ignore[method-assign]

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor was given, by name and with its defaults."""
        return dict(vars(self._made_with))

    def after_init(self) -> None:
        """Runs once the outermost constructor has returned."""


def _recording(constructor: Callable[..., None]) -> Callable[..., None]:
    @wraps(constructor)
    def record(self: Configurable, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        if type(self).__init__ is record:
            # Not a dict, in which Keras would look for layers.
            self._made_with = SimpleNamespace(**_by_name(type(self), args, kwargs))
            self.after_init()

    record.__signature__ = inspect.signature(constructor)  # type: ignore[attr-defined]
    record.records_arguments = True  # type: ignore[attr-defined]
    return record


def _by_name(kind: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """What a constructor takes as `*args` gets its name from the constructor above it."""
    named: dict[str, Any] = {}
    for base in (base for base in kind.__mro__ if "__init__" in vars(base)):
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        for parameter in parameters:
            if parameter.kind in _NAMED and parameter.name not in named:
                if args and parameter.kind is not parameter.KEYWORD_ONLY:
                    named[parameter.name], args = args[0], args[1:]
                elif base.__init__ is kind.__init__ and parameter.default is not parameter.empty:  # type: ignore[misc]
                    named[parameter.name] = parameter.default
        if not args:
            break
    return named | kwargs
