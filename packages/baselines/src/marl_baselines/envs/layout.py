"""What learners need to know of an environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.numbering import Numbering


class Narrow(NamedTuple):
    """The numbers that a type of under 32 bits holds, such as an image's bytes."""

    columns: NDArray[np.bool_]  # [N, D]
    dtype: np.dtype[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """An observation is a row of D numbers: the agent's features, flattened and padded with zeros.

    If `masked`, A flags of its legal actions follow, and then a flag that it is still to act.
    An agent with no legal action has terminated.
    """

    agents: int  # N
    obs_size: int  # D
    actions: int  # A, of the agent with the most
    continuous: bool = False  # then an action is A numbers from -1 to 1
    masked: bool = False
    shared_reward: bool = False  # every agent is paid the same reward, which counts once
    single_reward: bool = False  # a step gives one number, which every agent is paid
    narrow: Narrow | None = None
    observation_space: Any = None  # of every agent, if theirs have the same parts and shapes
    bounds: NDArray[np.float64] | None = None  # [2, N, D]: lowest and highest, where known
    numbering: Numbering | None = None  # if tables can hold the observations
    declared: Mapping[str, Any] = field(default_factory=dict)  # from the environment's metadata

    @property
    def crowd(self) -> bool:
        """Its agents are alike, so `bounds` has one row, and observations keep their own type."""
        return bool(self.declared.get("crowd"))

    @property
    def has_one_reward(self) -> bool:
        return self.shared_reward or self.single_reward

    @property
    def is_one_team(self) -> bool:
        """The agents are known to want the same thing."""
        sides = set(self.declared.get("teams", ()))
        return len(sides) == 1 or (not sides and (self.has_one_reward or self.agents == 1))

    @property
    def reports(self) -> list[str]:
        return list(self.declared.get("reports", ()))

    @property
    def is_stateless(self) -> bool:
        return self.numbering is not None and self.numbering.states == 1

    @property
    def features(self) -> int:
        """The length of an observation without its flags."""
        return self.obs_size - self.masked * (self.actions + 1)

    @property
    def legal(self) -> slice:
        return slice(self.obs_size - 1 - self.actions, self.obs_size - 1)

    def random_actions(self, obs: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        """Draw uniform legal actions for observations [..., N, D]."""
        shape = *obs.shape[:-1], self.actions
        if self.continuous:
            return rng.uniform(-1, 1, shape)
        lots = rng.random(shape) * (obs[..., self.legal] if self.masked else 1)
        return np.asarray(lots.argmax(-1))
