"""Seeds, and random numbers that are the same for Python's integers and for arrays of them."""

from hashlib import blake2b
from typing import Any

import numpy as np

WORD = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be an integer of at least 0, got {seed!r}")
    return int(seed)


def expand_seed(seed: int, count: int) -> list[int]:
    """Return the seeds that a vector env gives its `count` slots when it is reset with `seed`.

    Entry i does not depend on `count`. Unlike `seed + i`, neighbouring seeds share no entry.
    """
    return [key_of(seed, slot) for slot in range(1, count + 1)]


def key_of(seed: object, slot: int = 0) -> int:
    """Return the 64 bits from which a seed's episodes follow. None draws them from the system."""
    if seed is None:
        seed = np.random.SeedSequence().entropy
    digest = blake2b(b"%d %d" % (checked_seed(seed), slot), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def mixed(key: Any, count: Any) -> Any:
    """Return word number `count` of the SplitMix64 stream at `key` (Steele et al. 2014)."""
    x = (key + count * GOLDEN) & WORD
    x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & WORD
    x = ((x ^ x >> 27) * 0x94D049BB133111EB) & WORD
    return x ^ x >> 31
