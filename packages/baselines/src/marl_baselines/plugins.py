"""Finding an algorithm, a network or a strategy by its built-in name, or as `module:Class`."""

import re
from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any

from marl_baselines.errors import UserError, cause_of, unknown

# Classes and factories that were handed over in Python. Those of a script cannot be imported.
GIVEN: dict[str, Any] = {}


def name_of(kind: type, built_in: Mapping[str, str]) -> str:
    """Return the name by which `find` gives this class back."""
    path = f"{kind.__module__}:{kind.__qualname__.replace('<locals>.', '')}"
    if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
        GIVEN[path] = kind
    return next((name for name, where in built_in.items() if where == path), path)


def factory_name(factory: Any) -> tuple[str, dict[str, Any]]:
    """Return the name under which an environment's factory is found, and its partial's options."""
    options = {}
    if isinstance(factory, partial) and not factory.args:
        factory, options = factory.func, factory.keywords
    if not getattr(factory, "__name__", "").isidentifier():
        raise UserError(
            "env must be a function or a class with a name, or a partial of one with keywords, so "
            f"that a run folder can record it, got {factory!r:.100}"
        )
    GIVEN[name := name_of(factory, {})] = factory
    return name, options


def find(what: str, name: str, built_in: Mapping[str, str]) -> Any:
    if name in GIVEN and name not in built_in:
        return GIVEN[name]
    if name not in built_in and not re.fullmatch(r"[A-Za-z_][\w.]*:[\w.]+", name, re.ASCII):
        if "." in name:
            raise UserError(f"name your own {what} as module:Class, got {name!r}")
        raise unknown(what, name, built_in)
    try:
        return resolve_name(built_in.get(name, name))
    except UserError:
        raise
    except Exception as error:  # whatever the user's module raises
        fix = str(error) if isinstance(error, ImportError) else cause_of(error)
        if name.startswith("__main__:"):
            fix = "it was defined in a script or a notebook; move it to a module, and name that"
        raise UserError(f"cannot import the {what} {name!r}: {fix}") from None
