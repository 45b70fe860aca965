"""What learners need to know of an environment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.numbering import Numbering


@dataclass(frozen=True, kw_only=True, eq=False)
class Team:
    """An observation is a row of D numbers: the agent's features, flattened and padded with zeros.

    If `masked`, A flags of its legal actions follow, and then a flag that it is still to act.
    An agent with no legal action has terminated.
    """

    agents: int  # N
    obs_size: int  # D
    actions: int  # A, of the agent with the most
    masked: bool = False
    shared_reward: bool = False  # every agent is paid the same reward, which counts once
    bounds: NDArray[np.float64] | None = None  # [2, N, D]: lowest and highest, where known
    numbering: Numbering | None = None  # if tables can hold the observations

    @property
    def legal(self) -> slice:
        return slice(self.obs_size - 1 - self.actions, self.obs_size - 1)
