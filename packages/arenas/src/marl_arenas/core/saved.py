"""A batch as plain data, which JSON can hold."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from marl_arenas.core.batch import Batch

FORMAT = 1


def _header(batch: Batch) -> dict[str, Any]:
    """Kernels check no index, so a state opens only under the rules that made it."""
    rules = 0
    for field in map(np.ascontiguousarray, batch.game.rules):
        # The last digits of a table of logarithms depend on the processor.
        rounded = field.clip(-1e38, 1e38).astype(np.float32) if field.dtype.kind == "f" else field
        rules = zlib.crc32(rounded.data, rules)
    return {"format": FORMAT, "id": batch.game.id, "num_envs": batch.count, "options": rules}


def _arrays(batch: Batch) -> dict[str, Any]:
    return {**batch.state._asdict(), **batch.slots._asdict()}


def saved(batch: Batch) -> dict[str, Any]:
    batch.check_started()
    packed = {name: zlib.compress(array, 1) for name, array in _arrays(batch).items()}
    return _header(batch) | {"arrays": {x: base64.b64encode(packed[x]).decode() for x in packed}}


def restore(batch: Batch, state: Mapping[str, Any]) -> None:
    """Change nothing unless the whole state is sound."""
    found = []
    try:
        for name, ours in _header(batch).items():
            if state[name] != ours:
                raise ValueError(f"it was saved with other {name}: {state[name]!r}, not {ours!r}")
        for name, array in _arrays(batch).items():
            unpacking = zlib.decompressobj()
            content = unpacking.decompress(
                base64.b64decode(state["arrays"][name]), array.nbytes + 1
            )
            if not unpacking.eof:
                raise ValueError(f"its {name} has another size")
            found.append((array, np.frombuffer(content, array.dtype).reshape(array.shape)))
    except (LookupError, TypeError, ValueError, zlib.error) as error:
        raise ValueError(f"this is no result of this env's get_state(): {error}") from None
    for array, values in found:
        array[...] = values
    batch.started = True
