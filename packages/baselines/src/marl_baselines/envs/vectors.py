"""Many environments at once: an env's own vector env, or a loop over single ones."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.codec import MASK, Codec
from marl_baselines.errors import UserError

SAVES_STATE = "saves_state"  # in `metadata`: `get_state()` gives JSON data, for `set_state()`


class Outcome(NamedTuple):
    obs: NDArray[np.float32]  # [E, N, D]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [E, N]
    terminated: NDArray[np.bool_]  # [E]
    timed_out: NDArray[np.bool_]  # [E]; truncated and not terminated
    last_obs: NDArray[np.float32]  # [time-outs, N, D]: how those episodes really ended


class Vector(Protocol):
    """It resets in the step that ends an episode, so every step is a real one."""

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]: ...

    def step(self, actions: NDArray[np.int64]) -> Outcome: ...

    def get_state(self) -> list[Any] | None:
        """Return JSON data, or None if the environment cannot save its state."""

    def set_state(self, state: list[Any]) -> None: ...

    def close(self) -> None: ...


class NativeVector:
    """A vector env in SAME_STEP mode, with observations [E, N, ...] and actions [E, N]."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], masked: bool) -> None:
        self.envs: Any = envs
        seen, acts = envs.single_observation_space, envs.single_action_space
        if not (
            isinstance(seen, spaces.Box)
            and isinstance(acts, spaces.MultiDiscrete)
            and seen.shape[:1] == acts.shape
            and not acts.start.any()
        ):
            raise UserError(
                f"its vector env has the spaces {seen} and {acts}, where a multi-agent one has "
                "a Box with a row per agent and a MultiDiscrete from 0"
            )
        rows = zip(seen.low.astype(float), seen.high.astype(float), strict=True)
        observed = [
            spaces.Box(np.ravel(low), np.ravel(high), dtype=np.float64) for low, high in rows
        ]
        actions = [spaces.Discrete(count) for count in acts.nvec]
        self.codec = Codec(range(len(actions)), observed, actions, masked, envs.metadata)
        self._exists = np.arange(self.codec.team.actions) < acts.nvec[:, None]  # [N, A]

    def _rows(self, obs: Any, masks: Any) -> NDArray[np.float32]:
        team = self.codec.team
        rows = np.asarray(obs, np.float32).reshape(len(obs), team.agents, -1)
        if not team.masked:
            return rows
        flags = np.ones((*rows.shape[:2], team.actions + 1), np.float32)
        flags[..., :-1] = self._exists if masks is None else masks
        return np.concatenate([rows, flags], axis=-1)

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        obs, info = self.envs.reset(seed=list(seeds))
        return self._rows(obs, info.get(MASK))

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        obs, reward, terminated, truncated, info = self.envs.step(actions)
        rows, timed_out = self._rows(obs, info.get(MASK)), truncated > terminated
        last_obs = rows[:0]
        if np.count_nonzero(timed_out):  # several times as fast as `any`
            masks = info["final_info"][MASK][timed_out] if MASK in info else None
            last_obs = self._rows(info["final_obs"][timed_out].tolist(), masks)
        return Outcome(rows, reward, terminated, timed_out, last_obs)

    def get_state(self) -> list[Any] | None:
        return [self.envs.get_state()] if self.envs.metadata.get(SAVES_STATE) else None

    def set_state(self, state: list[Any]) -> None:
        self.envs.set_state(*state)

    def close(self) -> None:
        self.envs.close()


class LoopedVector:
    def __init__(self, make: Callable[[], Adapter], count: int) -> None:
        self.adapters = [make() for _ in range(count)]

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        return np.array([one.reset(seed) for one, seed in zip(self.adapters, seeds, strict=True)])

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        steps = [
            one.step(joint) for one, joint in zip(self.adapters, actions.tolist(), strict=True)
        ]
        obs, reward, terminated, timed_out = map(np.array, zip(*steps, strict=True))
        # One reward for the whole team is paid to each agent.
        reward = np.broadcast_to(reward.reshape(len(obs), -1), obs.shape[:2]).astype(float)
        last_obs = obs[timed_out]
        for slot in np.flatnonzero(terminated | timed_out):
            obs[slot] = self.adapters[slot].reset(None)
        return Outcome(obs, reward, terminated, timed_out, last_obs)

    def get_state(self) -> list[Any] | None:
        env = self.adapters[0].env
        # A wrapper, such as a time limit, has state that the env inside knows nothing of.
        if env is not env.unwrapped or not getattr(env, "metadata", {}).get(SAVES_STATE):
            return None
        return [one.env.get_state() for one in self.adapters]

    def set_state(self, state: list[Any]) -> None:
        for one, saved in zip(self.adapters, state, strict=True):
            one.env.set_state(saved)

    def close(self) -> None:
        for one in self.adapters:
            one.env.close()
