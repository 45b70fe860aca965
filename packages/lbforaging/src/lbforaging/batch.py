"""Many boards in arrays, played by the kernels in parts that threads can run side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import PCG64
from numpy.typing import NDArray

from lbforaging.game import Game
from lbforaging.kernels import play
from lbforaging.kernels.board import Board
from lbforaging.kernels.draw import stream_of
from lbforaging.kernels.jit import bind, flat, flat_fields

Mask = NDArray[np.bool_]
Parts = list[tuple[slice, Callable[..., None]]]  # a kernel, bound to each run of boards


class Batch:
    """Plays `boards` in place. All arrays are contiguous, with E as first axis."""

    def __init__(
        self, game: Game, boards: Board, generators: Sequence[PCG64], threads: int
    ) -> None:
        self._generators = tuple(generators)  # the kernels hold only their addresses
        next_word, _ = stream_of(generators[0])
        addresses = np.array([stream_of(generator)[1] for generator in generators], np.int64)
        ints, doubles, floats, flags = (
            flat(np.zeros(1, dtype)) for dtype in (np.int64, np.float64, np.float32, np.bool_)
        )
        self._observe: Parts = []
        self._step: Parts = []
        self._reset: Parts = []
        count = len(generators)
        stepper = play.stepper_for(game.rules, count)
        for ends in pairwise(np.linspace(0, count, min(threads, count) + 1, dtype=int)):
            slots = slice(*ends)
            own = Board(*(flat(field[slots]) for field in boards))
            notes, claims = map(flat, game.scratch())
            dealing = (
                flat_fields(game.spawning),
                own,
                notes,
                claims,
                next_word,
                flat(addresses[slots]),
            )
            stepping = (ints, doubles, floats, flags, flags, flags)
            observe = bind(play.observe_batch, game.rules, own, free=(floats, flags))
            step = bind(stepper, game.rules, own, notes, claims, free=stepping)
            reset = bind(play.reset_batch, game.rules, *dealing, free=(floats, flags, flags))
            self._observe.append((slots, observe))
            self._step.append((slots, step))
            self._reset.append((slots, reset))

    def observe(self, obs: NDArray[np.float32], chosen: Mask) -> None:
        """Fill in the observations of the `chosen` boards."""
        _run(self._observe, obs, chosen)

    def step(
        self,
        actions: NDArray[np.int64],
        rewards: NDArray[np.float64],
        obs: NDArray[np.float32],
        terminated: Mask,
        truncated: Mask,
        skip: Mask,
    ) -> None:
        """Step all boards but those in `skip`, and fill in their rewards, observations, flags."""
        _run(self._step, actions, rewards, obs, terminated, truncated, skip)

    def reset(self, obs: NDArray[np.float32], chosen: Mask, seeded: Mask) -> None:
        """Deal the `chosen` boards anew, and fill in their observations."""
        _run(self._reset, obs, chosen, seeded)


def _run(parts: Parts, *arrays: NDArray[Any]) -> None:
    if len(parts) == 1:
        return parts[0][1](*map(flat, arrays))
    (call, *arguments), *calls = [
        (call, *[flat(x[slots]) for x in arrays]) for slots, call in parts
    ]
    others = [_pool(os.getpid()).submit(*other) for other in calls]
    call(*arguments)
    for other in others:
        other.result()
    return None


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """Return the threads of one process. A forked child has none of its parent's."""
    # numba's own thread pool is not used: with GNU OpenMP it kills such a child.
    return ThreadPoolExecutor(thread_name_prefix="lbforaging")
