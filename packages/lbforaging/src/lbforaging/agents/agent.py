"""What all scripted agents share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from lbforaging.agents.decoding import decode
from lbforaging.foraging.player import Action, Observation, Player


class BaseAgent(ABC):
    """Plays for `player`, one of an env's `players`. `seed` fixes its random choices."""

    name = "Agent"

    def __init__(self, player: Player, seed: int | None = None) -> None:
        self.player = player
        self.rng = np.random.default_rng(seed)

    @abstractmethod
    def step(self, obs: Observation) -> Action:
        """Choose an action from what `env._make_obs(player)` returns."""

    def act(self, obs: ArrayLike) -> Action:
        """Choose an action from the player's own vector or grid observation, and nothing else."""
        return self.step(decode(self.player.env.game, self.player.index, obs))

    def any_valid(self, obs: Observation) -> Action:
        return obs.actions[self.rng.integers(len(obs.actions))]
