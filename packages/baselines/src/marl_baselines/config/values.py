"""Options' values as TOML holds them and as labels show them. They come back as they were given."""

import json
from collections.abc import Mapping
from typing import Any

from marl_baselines.errors import UserError

SCALARS = (bool, int, float, str)
TUPLE, NONE, ITEMS = "__tuple__", "__none__", "__items__"  # tables that stand for what TOML lacks


def without_numpy(value: Any) -> Any:
    """Return a copy in which NumPy's scalars are Python's."""
    if type(value) in (list, tuple):
        return type(value)(map(without_numpy, value))
    if type(value) is dict:
        return {without_numpy(key): without_numpy(item) for key, item in value.items()}
    is_numpy_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_numpy_scalar else value


def encoded(value: Any, name: str) -> Any:
    """Return the TOML data for the value of the option `name`, or raise `UserError`."""
    if type(value) in SCALARS:
        return value
    if value is None:
        return {NONE: True}
    if type(value) in (list, tuple):
        items = [encoded(item, name) for item in value]
        return items if type(value) is list else {TUPLE: items}
    if type(value) is not dict:
        raise UserError(
            f"{name} holds a {type(value).__name__}, which config.toml could not give back; "
            "options are numbers, text, booleans, None, and lists, tuples and dicts of those"
        )
    table = {key: encoded(item, name) for key, item in value.items()}
    # TOML has only text for keys, and puts a table's inner tables last.
    is_nested = any(_has_table(item) for item in list(table.values())[:-1])
    if is_nested or any(type(key) is not str or key in (TUPLE, NONE, ITEMS) for key in table):
        return {ITEMS: [[encoded(key, name), item] for key, item in table.items()]}
    return table


def _has_table(data: Any) -> bool:
    return type(data) is dict or (type(data) is list and any(type(x) is dict for x in data))


def decoded(data: Any) -> Any:
    """The inverse of `encoded`."""
    match data:
        case {"__tuple__": list(items)} if len(data) == 1:
            return tuple(map(decoded, items))
        case {"__none__": True} if len(data) == 1:
            return None
        case {"__items__": list(items)} if len(data) == 1:
            return dict(map(decoded, items))
        case dict():
            return {key: decoded(item) for key, item in data.items()}
        case list():
            return list(map(decoded, data))
    return data


def described(options: Mapping[str, Any]) -> str:
    """Write options as `name=value` words."""
    words = (f"{name}={x if isinstance(x, str) else _text(x)}" for name, x in options.items())
    return " ".join(words)


def _text(value: Any) -> str:
    """Write JSON, but for tuples and keys, which keep their type."""
    if isinstance(value, list | tuple):
        items = ",".join(map(_text, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_text(key)}:{_text(x)}" for key, x in value.items()) + "}"
    return json.dumps(value, default=str)
