"""Runs the kernels under numba or in plain CPython, and hides the difference from callers."""

import os
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=tuple[Any, ...])

COMPILED = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0" and find_spec("numba") is not None

if COMPILED:
    import numba
    from numba.extending import intrinsic
    from numba.np.arrayobj import make_array, populate_array

    from lbforaging.kernels.cache import cached

    # numba's cache watches only a function's own file, but kernels call across files.
    _SOURCES = sorted(Path(__file__).parent.glob("*.py"))
    _SOURCE_HASH = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
    # Counting references to every view of the state would take longer than the rules do.
    _OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
    _INNER: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Mark scalar code that is compiled into the entries that call it. It must not allocate."""
    return cast("F", numba.njit(function, **_OPTIONS, **_INNER)) if COMPILED else function


def view_kernel(function: F) -> F:
    """Mark a kernel that returns views. Without reference counts, numba can only inline it."""
    return cast("F", numba.njit(function, inline="always")) if COMPILED else function


def part(values: Any, index: int, size: int) -> Any:
    """Return one of the equal parts that lie end to end in `values`."""
    return values[index * size : (index + 1) * size]


def _unclipped_part(_: Any, values: Any, index: Any, size: Any) -> Any:
    """The same in machine code. Clipping a slice to the array would take a fifth of a step."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = make_array(values)
        whole, view = array(context, builder, given[0]), array(context, builder)
        start = builder.gep(whole.data, [builder.mul(given[1], given[2])])
        populate_array(view, start, [given[2]], whole.strides, whole.itemsize, meminfo=None)
        return view._getvalue()

    return values(values, numba.intp, numba.intp), emit


if COMPILED:
    part = intrinsic(_unclipped_part)  # type: ignore[assignment]


def entry(function: F) -> F:
    """Mark a kernel that Python calls. Its machine code is cached on disk."""
    if not COMPILED:
        return function
    constants = "".join(f"_{cell.cell_contents}" for cell in function.__closure__ or ())
    function.__qualname__ += f"{constants}_{_SOURCE_HASH:08x}"  # names the cache file
    return cast("F", cached(numba.njit(function, **_OPTIONS, nogil=True)))


def flat(array: np.ndarray[Any, Any]) -> Any:
    """Return a flat view of a contiguous array, of the kind that kernels index fastest."""
    return array.ravel() if COMPILED else array.ravel().data


def flat_fields(fields: T) -> T:
    """Return a named tuple with each of its arrays made `flat`."""
    return type(fields)(*(flat(field) if np.ndim(field) else field for field in fields))


def bind(function: Callable[..., Any], *fixed: Any, free: Sequence[Any] = ()) -> Callable[..., Any]:
    """Fix an entry's first arguments, and the types of the rest from the examples in `free`.

    Calls skip numba's search for the arguments' types, which takes longer than a step.
    """
    if COMPILED:
        function = cast("Any", function).compile(tuple(map(numba.typeof, (*fixed, *free))))
    return partial(function, *fixed)


def thread_limit() -> int:
    """Return how many threads can run kernels at once. `NUMBA_NUM_THREADS` sets it."""
    return int(cast("Any", numba.config).NUMBA_NUM_THREADS) if COMPILED else 1
