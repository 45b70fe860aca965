"""A game's kernels, looped over the slots `first` to `last` of a batch."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from marl_arenas.core.game import Kernels
from marl_arenas.core.jit import Array, entry


class Slots(NamedTuple):
    """The state that every game has."""

    rng: Array  # [E, 4]
    steps: Array  # [E], in the episode under way
    ended: Array  # [E]; it awaits its reset


@cache
def loops(kernels: Kernels) -> tuple[Callable[..., None], Callable[..., int]]:
    reset, step, observe, scalar = kernels

    def start(
        rules: Any, state: Any, slots: Slots, first: int, last: int, chosen: Array, obs: Array
    ) -> None:
        """Start the chosen slots anew, and observe all."""
        for e in range(first, last):
            if chosen[e]:
                slots.steps[e], slots.ended[e] = 0, False
                reset(rules, state, e, slots.rng)
            observe(rules, state, e, obs)

    def advance(
        rules: Any,
        state: Any,
        slots: Slots,
        first: int,
        last: int,
        limit: int,
        actions: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
        obs: Array,
    ) -> int:
        """Step each slot, or start it anew if it has ended. Return how many end now."""
        endings = 0
        for e in range(first, last):
            if slots.ended[e]:
                slots.steps[e] = 0
                reset(rules, state, e, slots.rng)
            else:
                slots.steps[e] += 1
                terminated[e] = step(rules, state, e, slots.rng, actions, rewards)
                truncated[e] = not terminated[e] and slots.steps[e] >= limit
            slots.ended[e] = terminated[e] or truncated[e]
            endings += slots.ended[e]
            observe(rules, state, e, obs)
        return endings

    return (entry(start), entry(advance)) if scalar else (start, advance)
