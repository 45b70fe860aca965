"""Checks of options. Every error names the option and the value."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeVar

T = TypeVar("T")


def number(name: str, value: Any, low: float, high: float) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and low <= value <= high):
        raise ValueError(f"{name} must be a number from {low:,} to {high:,}, got {value!r}")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if not number(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    return bool(one_of(name, value, (True, False)))  # the text "false" would count as true


def one_of(name: str, value: T, choices: Collection[Any]) -> T:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, got {value!r}")
    return value
