"""Runs kernels under numba or in plain CPython, and hides the difference from callers.

A kernel indexes arrays with all their indices at once, and makes no array or view. In CPython it
gets memoryviews, whose items are Python's numbers. So that both give the same results, it computes
only in 64 bits, and within 63 for integers.
"""

import os
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
Array: TypeAlias = Any  # an ndarray, or in a plain kernel its memoryview

COMPILED = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0" and find_spec("numba") is not None

if COMPILED:
    import numba
    from numba.extending import register_jitable

    from marl_arenas.core.cache import cached

    # numba's cache watches only a function's own file, but kernels call across files.
    _SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
    _SOURCE_HASH = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
    # Counting references to every array would take longer than the rules do.
    _OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Mark scalar code that is compiled into the entries that call it."""
    if COMPILED:
        register_jitable(**_OPTIONS, forceinline=True)(function)
    return function


def entry(function: F) -> F:
    """Mark a kernel that Python calls, through `bind`. Its machine code is cached on disk."""
    if not COMPILED:
        return function
    within = [cell.cell_contents.__module__ for cell in function.__closure__ or ()]
    function.__qualname__ += f"_{''.join(within[:1])}_{_SOURCE_HASH:08x}"  # names the cache file
    return cast("F", cached(numba.njit(function, **_OPTIONS, nogil=True)))


def bind(function: Callable[..., Any], *fixed: Any, free: Sequence[Any] = ()) -> Callable[..., Any]:
    """Fix an entry's first arguments, and the types of the rest from the examples in `free`.

    Calls skip numba's search for the arguments' types, which takes longer than a step.
    """
    if COMPILED:
        types = tuple(map(numba.typeof, (*fixed, *free)))
        return partial(cast("Any", function).compile(types), *fixed)
    bound = partial(function, *map(_plain, fixed))
    return lambda *rest: bound(*map(_plain, rest))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(_plain, value))
    return value.data if isinstance(value, np.ndarray) else value


def thread_limit() -> int:
    """Return how many threads can run kernels at once. `NUMBA_NUM_THREADS` sets it."""
    return int(cast("Any", numba.config).NUMBA_NUM_THREADS) if COMPILED else 1
