"""Every random stream of a run follows from its seed and the stream's purpose, and nothing else."""

import numpy as np


def derive(seed: int, purpose: str, count: int = 1) -> list[int]:
    """Return `count` seeds of 63 bits. Entry i does not depend on `count`."""
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode()))
    return [int(word) >> 1 for word in sequence.generate_state(count, np.uint64)]
