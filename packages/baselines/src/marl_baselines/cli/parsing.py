"""Numbers and options as people type them on a command line."""

import ast
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

REGISTRY = ConstructorRegistry()


def whole_number(text: str) -> int:
    """Read 1000000, 1_000_000 or 1e6."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or number.adjusted() > 30 or number != number.to_integral_value():
        raise ValueError(f"expected a whole number such as 1000 or 1e6, got {text!r}")
    return int(number)


def options(words: Sequence[str]) -> dict[str, Any]:
    """Read `name=value` words. A value is a Python literal, `true` or `false`, or else text."""
    found: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or not name.isidentifier():
            raise ValueError(f"expected name=value, got {word!r}")
        if name in found:
            raise ValueError(f"{name} is given twice")
        try:
            found[name] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):  # all it raises
            found[name] = text
    return found


@REGISTRY.primitive_rule
def _as_people_type_them(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[Any] | None:
    if info.type is int:
        return PrimitiveConstructorSpec(
            nargs=1,
            metavar="INT",
            instance_from_str=lambda words: whole_number(words[0]),
            is_instance=lambda value: isinstance(value, int),
            str_from_instance=lambda value: [str(value)],
        )
    if info.type == dict[str, Any]:
        return PrimitiveConstructorSpec(
            nargs="*",
            metavar="NAME=VALUE ...",
            instance_from_str=options,
            is_instance=lambda value: isinstance(value, dict),
            str_from_instance=lambda value: [f"{name}={item!r}" for name, item in value.items()],
        )
    return None
