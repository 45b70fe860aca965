"""What an algorithm is told about its environment."""

from dataclasses import dataclass

from gymnasium import spaces


@dataclass(frozen=True, kw_only=True, eq=False)
class EnvSpec:
    """The agents of an environment, with their observations and actions as networks get them.

    In `observation_space`, every part is a `Box` of floats: a discrete part is one-hot. Agents
    whose spaces differ get flat observations, padded with zeros.
    """

    name: str
    n_agents: int
    observation_space: spaces.Space[object]
    n_actions: int
    """The number of discrete actions, or the length of a continuous one."""
    continuous: bool = False
    """Whether an action is `n_actions` numbers from -1 to 1."""
    masked: bool = False
    """Whether an action can be illegal, or an agent inactive."""
    shared_reward: bool = False
    """Whether the environment pays all agents the same reward."""
    teams: tuple[int, ...] = ()
    """Each agent's team, where the environment declares teams."""
    extras: tuple[str, ...] = ()
    """The keys of `Observation.extras`: some of `position`, `channel` and `target`."""
    crowd: bool = False
    """Whether there are thousands of agents, all alike."""
    stateless: bool = False
    """Whether there is nothing to observe, but perhaps the neighbours' mean action."""

    @property
    def obs_size(self) -> int:
        """The length of one agent's flattened observation."""
        return spaces.flatdim(self.observation_space)

    @property
    def state_size(self) -> int:
        """The length of `Observation.state`."""
        return self.n_agents * self.obs_size
