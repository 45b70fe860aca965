"""numba's disk cache, made optional: without a sound file or a writable folder, code compiles."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.serialize import dumps


def cached(dispatcher: Any) -> Any:
    """Keep the machine code of a function from `numba.njit` on disk, where that is possible."""
    with suppress(RuntimeError):  # numba found no writable folder
        dispatcher.enable_caching()
        dispatcher._cache._cache_file = _CheckedFiles(dispatcher._cache._cache_file)
    return dispatcher


class _CheckedFiles:
    """The cache files of one function. A damaged one counts as missing, and is written anew."""

    def __init__(self, files: Any) -> None:
        self.files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            owner, code = pickle.loads(zlib.decompress(self.files.load(key)))
            return code if owner == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        # Damaged machine code, or that of other argument types, would crash the process. zlib's
        # checksum reveals the first, and the key the second.
        packed = zlib.compress(dumps((key, code)), 1)
        try:
            self.files.save(key, packed)
        except Exception:  # the index is damaged, or the disk is full
            with suppress(OSError):
                self.files.flush()
                self.files.save(key, packed)
