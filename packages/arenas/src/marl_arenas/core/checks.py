"""Checks of options. Every error names the option and the value."""

import math
import os
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

MAX_ENTRIES = 2**28  # of one array

T = TypeVar("T")


def number(name: str, value: Any, low: float, high: float) -> float:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and low <= value <= high and abs(value) < math.inf):
        raise ValueError(f"{name} must be a number from {low:,} to {high:,}, got {value!r}")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if not number(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    return bool(one_of(name, value, (True, False)))  # the text "false" would count as true


def one_of(name: str, value: T, choices: Collection[Any]) -> T:
    if np.asarray(value, object).ndim or value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, got {value!r}")
    return value


def read_arrays(file: Any) -> dict[str, Any]:
    try:
        with ZipFile(path := os.fsdecode(file)) as listing:
            if sum(entry.file_size for entry in listing.infolist()) > 32 * MAX_ENTRIES:
                raise ValueError(f"it unpacks to over {32 * MAX_ENTRIES:,} bytes")
        with np.load(path) as archive:
            return dict(archive)
    except (OSError, ValueError, TypeError, BadZipFile) as error:
        raise ValueError(f"cannot read {file} as an .npz file from numpy.savez: {error}") from None


def finite_array(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.size > MAX_ENTRIES:
        raise ValueError(f"{name} has {array.size:,} entries; the limit is {MAX_ENTRIES:,}")
    if array.dtype.kind not in "iufb" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, got {value!r:.100}")
    return array
