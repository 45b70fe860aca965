"""How seeds are checked, and how one seed becomes a seed for every slot of a batch."""

import numpy as np


def checked_seed(seed: object) -> int:
    """Return a Python int, the only kind of seed that Gymnasium accepts."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"a seed must be an integer of at least 0, got {seed!r}")
    return int(seed)


def expand_seed(seed: int, count: int) -> list[int]:
    """Return the seeds that a vector env gives its `count` slots when it is reset with `seed`.

    Entry i does not depend on `count`. Unlike `seed + i`, neighbouring seeds share no entry.
    """
    words = np.random.SeedSequence(checked_seed(seed)).generate_state(count, np.uint64)
    return [int(word) for word in words]
