"""What one learner gets of a step of the training environments."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.engine.fitting import uses_env_state
from marl_baselines.envs.layout import WAITING
from marl_baselines.envs.vectors import Outcome, States

if TYPE_CHECKING:
    from marl_baselines.engine.stack import Stack

Index = NDArray[np.int64] | None  # some environments or agents, in rising order, or all


class Step(NamedTuple):
    rows: NDArray[np.float32]  # [R, E, N, W]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [R, E, N]
    terminated: NDArray[np.bool_]  # [R, E]
    truncated: NDArray[np.bool_]
    last_rows: NDArray[np.float32]  # [truncations, N, W]
    label: NDArray[np.int64] | None  # [R, E, N]: the right actions, if the environment has such


def pays_team_by_turns(stack: "Stack") -> bool:
    """Say whether each agent's reward is the sum of its team's since its own last turn."""
    return stack.layout.turns and getattr(stack.config, "reward", "own") == "team"


def selected(x: NDArray[Any], envs: Index, agents: Index = None) -> NDArray[Any]:
    x = x if envs is None else x[:, envs]
    return x if agents is None else x[:, :, agents]


class View:
    """Selects a team's agents and environments, adds the global state, and bridges waits.

    A waiting agent keeps the row of its last turn, and on its next is paid all since.
    The step that ends a wait is therefore a whole transition, and those before it change nothing.
    """

    def __init__(self, stack: "Stack | None", envs: Index = None, agents: Index = None) -> None:
        """With no learner's `stack`, it only selects."""
        self.envs, self.agents, self.has_state, self.turns = envs, agents, False, False
        if stack is None:
            return
        self.layout, self.turns = stack.layout, stack.layout.turns
        self.has_state = uses_env_state(stack.config)
        self.sums_rewards = pays_team_by_turns(stack) and not stack.layout.shared_reward
        # Runs with turns resume with fresh episodes, so checkpoints need neither of these.
        shape = len(stack.runs), stack.config.envs * self.layout.turns, self.layout.agents
        self.held, self.owed = np.zeros((*shape, self.layout.row_size), np.float32), np.zeros(shape)

    def step(self, outcome: Outcome, states: States | None, label: NDArray[Any] | None) -> Step:
        obs, reward = (selected(x, self.envs, self.agents) for x in outcome[:2])
        terminated, truncated = (selected(x, self.envs) for x in outcome[2:4])
        own: Any = slice(None)  # among the truncations
        if self.envs is not None:
            own = np.isin(outcome.truncated.nonzero()[1], self.envs)
        last_obs = outcome.last_obs[own][:, slice(None) if self.agents is None else self.agents]
        state = last_state = None
        if self.has_state:
            assert states is not None
            state = selected(states.now.reshape(*outcome.truncated.shape, -1), self.envs)
            last_state = states.last[own]
        if self.turns:
            last_rows = self._bridged(last_obs, last_state, self.held[truncated])
            flag = self.layout.obs_size - 1
            last_rows[..., flag] = last_rows[..., flag] > 0  # a truncation ends every wait
            self.held[terminated | truncated] = 0
            self.held = rows = self._bridged(obs, state, self.held)
            earned = self.owed + (reward.sum(-1, keepdims=True) if self.sums_rewards else reward)
            waits = rows[..., flag] == WAITING
            reward, self.owed = np.where(waits, 0, earned), np.where(waits, earned, 0)
        else:
            rows, last_rows = self._with_state(obs, state), self._with_state(last_obs, last_state)
        label = None if label is None else selected(label, self.envs, self.agents)
        return Step(rows, reward, terminated, truncated, last_rows, label)

    def _with_state(self, obs: NDArray[Any], state: NDArray[Any] | None) -> NDArray[Any]:
        if state is None:
            return obs
        parts = np.zeros((*obs.shape[:-1], self.layout.row_size - obs.shape[-1]), np.float32)
        parts.reshape(*state.shape[:-1], np.prod(parts.shape[-2:]))[..., : state.shape[-1]] = state
        return np.concatenate([obs, parts], axis=-1)

    def _bridged(self, obs: NDArray[Any], state: Any, held: NDArray[Any]) -> NDArray[Any]:
        """Put in the rows of those who wait. One that has had no turn yet stays absent."""
        size, waits = self.layout.obs_size, obs[..., -1:] == WAITING
        obs = np.where(waits, held[..., :size], obs)
        obs[..., -1:] = np.where(waits, WAITING * (obs[..., -1:] > 0), obs[..., -1:])
        if not self.layout.state:
            return obs
        state = obs.reshape(*obs.shape[:-2], self.layout.state) if state is None else state
        return np.concatenate([obs, np.where(waits, held[..., size:], state[..., None, :])], -1)
