"""Compiling scalar code with numba."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from marl_baselines.jit_cache import cached

F = TypeVar("F", bound=Callable[..., Any])

# numba's cache watches only a function's own file, but compiled code calls across files.
_SHARED_SOURCES = ("tabular/steps.py", "games/simplex.py", "games/supports.py")
_PATHS = [Path(__file__).parent / name for name in _SHARED_SOURCES]
_SOURCE_HASH = zlib.crc32(b"".join(path.read_bytes() for path in _PATHS))


def compiled(function: F, **options: Any) -> F:
    """Compile a function on its first call, and keep the machine code on disk."""
    function.__qualname__ += f"_{_SOURCE_HASH:08x}"  # names the cache file
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(function, **options)
    return cast("F", dispatcher if dispatcher is function else cached(dispatcher))


def kernel(function: F) -> F:
    """Compile a function that makes no arrays. Counting references would outlast its work."""
    return compiled(function, _nrt=False, forceinline=True)


def bind(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Fix all arguments. Calls then skip the search for their types, which outlasts a step."""
    if not cast("Any", numba.config).DISABLE_JIT:
        function = cast("Any", function).compile(tuple(map(numba.typeof, arguments)))
    return partial(function, *arguments)
