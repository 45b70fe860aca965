"""Every random stream of a run follows from its seed and the stream's purpose, and nothing else."""

from collections.abc import Sequence

import numpy as np


def derive(seed: int, purpose: str, count: int = 1) -> list[int]:
    """Return `count` seeds of 63 bits. Entry i does not depend on `count`."""
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode()))
    return [int(word) >> 1 for word in sequence.generate_state(count, np.uint64)]


def derive_first(seeds: Sequence[int], purpose: str) -> list[int]:
    """Return entry 0 for each of some seeds, which may repeat."""
    by_seed = {seed: derive(seed, purpose)[0] for seed in set(seeds)}
    return [by_seed[seed] for seed in seeds]
