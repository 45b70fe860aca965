"""Checks of what callers pass in. Every error names the field and the value."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lbforaging.kernels.board import ACTIONS

MAX_LEVEL = 10_000  # keeps sums of levels exact in float32 observations

Levels: TypeAlias = int | Sequence[int] | NDArray[np.integer[Any]]


class OptionError(ValueError, AssertionError):
    """An impossible option. The established `lbforaging` API raises AssertionError for these."""


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and abs(value) < (2**1023 if isinstance(value, int) else math.inf)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if not (_is_number(value) and value == int(value) and low <= value <= high):
        raise OptionError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def finite(name: str, value: Any) -> float:
    if not _is_number(value):
        raise OptionError(f"{name} must be a finite number, got {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    # The text "false" would count as true.
    if not isinstance(value, Real | np.bool_) or value not in (True, False):
        raise OptionError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def levels(name: str, value: Any, count: int) -> NDArray[np.int64]:
    """Return `count` levels from one level or from a sequence of them."""
    values = list(value) if np.asarray(value, object).ndim else [value] * count
    if len(values) != count:
        raise OptionError(f"{name} must be one level or {count} of them, got {value!r}")
    return np.array([whole(name, level, 1, MAX_LEVEL) for level in values], np.int64)


def joint_actions(actions: Any, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Return integer actions of `shape`, from ints, whole floats or `Action` members."""
    try:
        given = np.asarray(actions)
    except ValueError:
        raise ValueError(f"expected actions of shape {shape}, got {actions!r}") from None
    if given.shape not in (shape, (*shape, 1)):
        raise ValueError(f"expected actions of shape {shape}, got shape {given.shape}: {given}")
    kind = given.dtype.kind  # without its sign, a negative number is a huge one
    if kind not in "iu" or given.astype(np.int64, copy=False).view(np.uint64).max() >= ACTIONS:
        for action in np.asarray(actions, object).flat:
            if action not in range(ACTIONS):
                raise ValueError(f"an action must be a whole number from 0 to 5, got {action!r}")
    return np.ascontiguousarray(given.reshape(shape), np.int64)
