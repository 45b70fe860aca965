"""A two-player stochastic game, as an environment's `model()` gives it."""

from contextlib import closing
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from marl_baselines.envs.lookup import find_task
from marl_baselines.errors import UserError
from marl_baselines.games.simplex import Flags, Floats


@dataclass(frozen=True, eq=False)
class Model:
    """S states, A and B actions, and up to K outcomes of each joint action."""

    successors: NDArray[np.int64]  # [S, A, B, K], or -1 where the game ends
    chances: Floats  # [S, A, B, K]
    rewards: Floats  # [S, A, B, K, 2]
    legal: Flags  # [S, 2, max(A, B)]
    start: Floats  # [S]
    observations: NDArray[Any]  # [S, D], of both players

    @property
    def shape(self) -> tuple[int, ...]:
        return self.chances.shape[:3]

    @cached_property
    def payoffs(self) -> Floats:
        """The expected rewards, [2, S, A, B]."""
        return np.einsum("sabk,sabkp->psab", self.chances, self.rewards, order="C")  # type: ignore[no-any-return]

    @cached_property
    def transitions(self) -> Any:
        """A sparse [S * A * B, S] matrix of chances. What a row lacks of 1 ends the game."""
        live = np.flatnonzero((self.successors >= 0) & (self.chances > 0))
        places = live // self.chances.shape[3], self.successors.ravel()[live]
        size = self.payoffs[0].size, len(self.start)
        return sparse.csr_array((self.chances.ravel()[live], places), size)

    def stage_games(self, values: Floats, gamma: float, seat: int = 0) -> Floats:
        """Return a player's [S, A, B] payoffs, if what follows is worth `values` [S] to it."""
        return self.payoffs[seat] + gamma * (self.transitions @ values).reshape(self.shape)  # type: ignore[no-any-return]

    def zero_sum(self, seat: int = 0) -> "Model":
        """Return the game in which the other player wants only to hold this one down."""
        return replace(self, rewards=self.rewards[..., seat, None] * [1 - 2 * seat, 2 * seat - 1])


def load_model(env: str, **options: Any) -> Model:
    """Return the model of an environment, or of its `game`, that has a method `model()`."""
    task = find_task(env, options)
    with closing(task.single().env) as made:
        owner = getattr(made.unwrapped, "game", made.unwrapped)
        if not hasattr(owner, "model"):
            raise UserError(f"{task.name} offers no model to plan with, as Soccer-v0 does")
        given = owner.model()
    return Model(*(np.ascontiguousarray(getattr(given, x.name)) for x in fields(Model)))
