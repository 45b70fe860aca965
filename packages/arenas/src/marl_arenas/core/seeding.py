"""From seeds to the states of the games' random streams."""

from hashlib import blake2b

import numpy as np


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be an integer of at least 0, got {seed!r}")
    return int(seed)


def expand_seed(seed: int, count: int) -> list[int]:
    """Return the seeds that a vector env gives its `count` slots when it is reset with `seed`.

    Entry i does not depend on `count`. Unlike `seed + i`, neighbouring seeds share no entry.
    """
    return [int.from_bytes(stream_of(seed, slot)[:8], "little") for slot in range(1, count + 1)]


def stream_of(seed: object, slot: int = 0) -> bytes:
    """Return four 32-bit words. None draws them from the system."""
    if seed is None:
        seed = np.random.SeedSequence().entropy
    return blake2b(b"%d %d" % (checked_seed(seed), slot), digest_size=16).digest()
