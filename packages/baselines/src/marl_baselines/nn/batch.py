"""Transitions, as learners and strategies get them."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    obs: Tensor  # [R, N, B, D]
    action: Tensor  # [R, N, B, A], one-hot or continuous
    reward: Tensor  # [R, N, B]
    next_obs: Tensor  # [R, N, B, D]; after a time-out, the episode's true last observation
    terminated: Tensor  # [R, N or 1, B] bool; where set, that agent has no future
    present: Tensor  # [R, N or 1, B or 1]; 0 where an agent had left, and its loss does not count

    def of(self, runs: slice) -> "Batch":
        return Batch(*[field[runs] for field in self])


def joined(per_agent: Tensor) -> Tensor:
    """Lay the agents' features [R, N, B, F] side by side, as [R, 1, B, N * F]."""
    return per_agent.mT.flatten(1, 2)[:, None].mT
