"""What learners need to know of an environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.numbering import Numbering
from marl_baselines.envs.roles import Numbers, members, numbered

WAITING = 2  # in a row's last flag


class Narrow(NamedTuple):
    """The numbers that a type of under 32 bits holds, such as an image's bytes."""

    columns: NDArray[np.bool_]  # [N, D]
    dtype: np.dtype[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout:
    """An observation is a row of D numbers: the agent's features, flattened and padded with zeros.

    If `masked`, A flags of its legal actions follow, and then a flag that it is still to act.
    An agent with no legal action has terminated, unless that flag says that it is `WAITING`.

    A `discrete` action is an index. Any other is A numbers: `choices` one-hot parts of one width,
    and then `numbers` values from -1 to 1. The columns that an agent lacks are masked.
    """

    agents: int  # N
    obs_size: int  # D
    actions: int  # A, of the agent with the most
    choices: int = 1
    numbers: int = 0
    names: Sequence[Any] = ()  # none in a crowd, like the next
    observed: Sequence[Any] = ()  # each agent's space
    groups: Numbers = ()  # agents of one role and equal spaces
    teams: Numbers = ()  # if known
    turns: bool = False  # an agent may wait for its next turn
    state: int = 0  # S: the numbers of the global state that a learner's critics get
    masked: bool = False
    shared_reward: bool = False  # every agent is paid the same reward, which counts once
    single_reward: bool = False  # a step gives one number, which every agent is paid
    narrow: Narrow | None = None
    shapes: Numbers = ()  # equal for agents whose observations have the same parts and shapes
    bounds: NDArray[np.float64] | None = None  # [2, N, D]: lowest and highest, where known
    numbering: Numbering | None = None  # if tables can hold the observations
    declared: Mapping[str, Any] = field(default_factory=dict)  # from the environment's metadata

    @property
    def crowd(self) -> bool:
        """Its agents are alike, so `bounds` has one row, and observations keep their own type."""
        return bool(self.declared.get("crowd"))

    @property
    def observation_space(self) -> Any:
        """That of every agent, if theirs have the same parts and shapes."""
        return self.observed[0] if len(set(self.shapes)) == 1 else None

    @property
    def discrete(self) -> bool:
        return self.choices == 1 and not self.numbers

    @property
    def action_kind(self) -> str:
        if self.numbers:
            return "mixed" if self.choices else "continuous"
        return "discrete" if self.discrete else "multi-discrete"

    @property
    def has_one_reward(self) -> bool:
        return self.shared_reward or self.single_reward

    @property
    def is_one_team(self) -> bool:
        """The agents are known to want the same thing."""
        sides = set(self.teams)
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

    @property
    def row_size(self) -> int:
        """W: the length of a row in training, where the global state follows the observation.

        Each row has a part of it. With `turns`, each has the whole, as it was on the agent's turn.
        """
        return self.obs_size + (self.state if self.turns else -(-self.state // self.agents))

    def of_team(self, agents: Sequence[int]) -> "Layout":
        """Return the layout of some agents' rows, as one team."""

        def theirs(values: Sequence[Any]) -> list[Any]:
            return [values[agent] for agent in agents]

        assert self.bounds is not None
        return replace(
            self,
            agents=len(agents),
            names=theirs(self.names),
            observed=theirs(self.observed),
            shapes=numbered(theirs(self.shapes)),
            groups=numbered(theirs(self.groups)),
            teams=(0,) * len(agents),
            bounds=self.bounds[:, agents],
            narrow=self.narrow and self.narrow._replace(columns=self.narrow.columns[list(agents)]),
            numbering=None,
        )

    def total(self, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum [..., N] over the agents. A shared reward counts once."""
        return rewards[..., 0].copy() if self.shared_reward else rewards.sum(-1)

    def by_team(self, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum [..., N] over each team, as [..., teams], or [..., 0] if there are not several."""
        teams = members(self.teams) if any(self.teams) and not self.crowd else []
        sums = [
            rewards[..., agents[:1] if self.shared_reward else agents].sum(-1) for agents in teams
        ]
        return np.stack(sums, axis=-1) if sums else rewards[..., :0]

    def no_actions(self, shape: Sequence[int]) -> NDArray[Any]:
        """Return zeros in the form of actions, for a shape [..., N]."""
        if self.discrete:
            return np.zeros(shape, np.int64)
        return np.zeros((*shape, self.actions), np.float32)

    def random_actions(self, obs: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        """Draw uniform legal actions for observations [..., N, D]."""
        shape = *obs.shape[:-1], self.actions
        if not self.discrete:  # the largest of a choice's legal columns is its option
            lots = rng.uniform(-1, 1, shape)
            is_masked = self.masked and self.choices
            return np.where(obs[..., self.legal] > 0, lots, -1) if is_masked else lots
        lots = rng.random(shape) * (obs[..., self.legal] if self.masked else 1)
        return np.asarray(lots.argmax(-1))
