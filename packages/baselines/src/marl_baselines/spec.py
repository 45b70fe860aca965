"""What an algorithm is told about its environment."""

from dataclasses import dataclass

from gymnasium import spaces


@dataclass(frozen=True, kw_only=True, eq=False)
class EnvSpec:
    """The agents of an environment, with their observations and actions as networks get them.

    In `observation_space`, every part is a `Box` of floats: a discrete part is one-hot. Only an
    image has finite bounds. Agents whose spaces differ get flat observations, padded with zeros.
    """

    name: str
    n_agents: int
    observation_space: spaces.Space[object]
    n_actions: int
    """A: the number of actions if they are `discrete`, and else the length of one."""
    n_choices: int = 1
    """The one-hot parts, all of one width, with which an action begins if it is not `discrete`."""
    n_continuous: int = 0
    """The numbers from -1 to 1 with which it ends."""
    masked: bool = False
    """Whether an action can be illegal, or an agent inactive."""
    shared_reward: bool = False
    """Whether the environment pays all agents the same reward."""
    teams: tuple[int, ...] = ()
    """Each agent's team, where teams are known."""
    groups: tuple[int, ...] = ()
    """Each agent's group. Those of one group may share weights."""
    turns: bool = False
    """Whether agents wait for their turns. A waiting agent's step repeats its last turn."""
    env_state_size: int = 0
    """The length of the environment's global state, if critics get that."""
    extras: tuple[str, ...] = ()
    """The keys of `Observation.extras`: some of `position`, `channel` and `target`."""
    crowd: bool = False
    """Whether there are thousands of agents, all alike."""
    stateless: bool = False
    """Whether there is nothing to observe, but perhaps the neighbours' mean action."""

    @property
    def discrete(self) -> bool:
        """Whether an action is one index."""
        return self.n_choices == 1 and not self.n_continuous

    @property
    def continuous(self) -> bool:
        """Whether an action is all numbers from -1 to 1."""
        return not self.n_choices

    @property
    def obs_size(self) -> int:
        """The length of one agent's flattened observation."""
        return spaces.flatdim(self.observation_space)

    @property
    def state_size(self) -> int:
        """The length of `Observation.state`."""
        return self.env_state_size or self.n_agents * self.obs_size
