"""Many environments at once: an env's own vector env, or a loop over single ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.codec import ALIVE, MASK, Codec, stretched

SAVES_STATE = "saves_state"  # in `metadata`: `get_state()` gives JSON data, for `set_state()`


class Outcome(NamedTuple):
    obs: NDArray[np.float32]  # [E, N, D]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [E, N]
    terminated: NDArray[np.bool_]  # [E]
    timed_out: NDArray[np.bool_]  # [E]; truncated and not terminated
    last_obs: NDArray[np.float32]  # [time-outs, N, D]: how those episodes really ended


class Vector(Protocol):
    """It resets in the step that ends an episode, so every step is a real one."""

    info: dict[str, Any]  # the latest, if the environment has its own vector env

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]: ...

    def step(self, actions: NDArray[np.int64]) -> Outcome: ...

    def reports(self) -> dict[str, NDArray[Any]]:
        """Return the figures [E] that the environment declares, as the latest step left them."""

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        """Return [E, N]: the reward if agent i alone played its action in `others`."""

    def get_state(self) -> list[Any] | None:
        """Return JSON data, or None if the environment cannot save its state."""

    def set_state(self, state: list[Any]) -> None: ...

    def close(self) -> None: ...


class NativeVector:
    """A vector env in SAME_STEP mode, with observations [E, N, ...] and actions [E, N]."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], first_info: Mapping[str, Any]) -> None:
        self.envs: Any = envs
        masked = MASK in first_info or (ALIVE in first_info and not envs.metadata.get("crowd"))
        self.codec = Codec.of_arrays(
            envs.single_observation_space, envs.single_action_space, masked, envs.metadata
        )
        self.team = self.codec.team
        self.info: dict[str, Any] = {}
        self._type = None if self.team.crowd else np.float32
        if self.team.masked:
            self._exists = np.arange(self.team.actions) < np.c_[self.codec.sizes]  # [N, A]

    def _rows(self, obs: Any, info: Mapping[str, Any], slots: Any = ...) -> NDArray[np.float32]:
        team = self.team
        rows = np.asarray(obs, self._type)
        if rows.ndim != 3:
            rows = rows.reshape(len(rows), team.agents, -1)
        if not team.masked:
            return rows
        flags = np.ones((*rows.shape[:2], team.actions + 1), np.float32)
        flags[..., :-1] = info[MASK][slots] if MASK in info else self._exists
        if ALIVE in info:
            flags *= info[ALIVE][slots][..., None]
        return np.concatenate([rows, flags], axis=-1)

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        obs, self.info = self.envs.reset(seed=list(seeds))
        return self._rows(obs, self.info)

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        if self.team.continuous:
            actions = stretched(actions, self.envs.single_action_space)
        obs, reward, terminated, truncated, info = self.envs.step(actions)
        rows, timed_out, self.info = self._rows(obs, info), truncated > terminated, info
        last_obs = rows[:0]
        if "final_obs" in info and np.count_nonzero(timed_out):  # faster than `any`
            final_obs = info["final_obs"][timed_out].tolist()
            last_obs = self._rows(final_obs, info.get("final_info", {}), timed_out)
        return Outcome(rows, reward, terminated, timed_out, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        final, ended = self.info.get("final_info", self.info), self.info.get("_final_obs", False)
        return {name: np.where(ended, final[name], self.info[name]) for name in self.team.reports}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.envs.unwrapped.counterfactuals(actions, others), float)

    def get_state(self) -> list[Any] | None:
        return [self.envs.get_state()] if self.envs.metadata.get(SAVES_STATE) else None

    def set_state(self, state: list[Any]) -> None:
        self.envs.set_state(*state)

    def close(self) -> None:
        self.envs.close()


class LoopedVector:
    def __init__(self, make: Callable[[], Adapter], count: int) -> None:
        self.adapters = [make() for _ in range(count)]
        self.info: dict[str, Any] = {}

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        return np.array([one.reset(seed) for one, seed in zip(self.adapters, seeds, strict=True)])

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        steps = [
            one.step(joint) for one, joint in zip(self.adapters, actions.tolist(), strict=True)
        ]
        obs, reward, terminated, timed_out = map(np.array, zip(*steps, strict=True))
        # One reward for the whole team is paid to each agent.
        reward = np.broadcast_to(reward.reshape(len(obs), -1), obs.shape[:2]).astype(float)
        last_obs, self._infos = obs[timed_out], [one.info for one in self.adapters]
        if (team := self.adapters[0].codec.team).masked:
            # Their value is that of agents who could act on, which is all that a network has met.
            last_obs[..., -1] = last_obs[..., team.legal].any(-1)
        for slot in np.flatnonzero(terminated | timed_out):
            obs[slot] = self.adapters[slot].reset(None)
        return Outcome(obs, reward, terminated, timed_out, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        names = self.adapters[0].codec.team.reports
        return {name: np.array([info[name] for info in self._infos]) for name in names}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        each = zip(self.adapters, actions, others, strict=True)
        return np.array([one.env.unwrapped.counterfactuals(*pair) for one, *pair in each], float)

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
