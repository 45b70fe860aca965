"""Many environments at once: an env's own vector env, or a loop over single ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.codec import ALIVE, MASK, Codec, shared_by_all, stretched
from marl_baselines.envs.layout import Narrow
from marl_baselines.errors import EnvError, UserError, cause_of

SAVES_STATE = "saves_state"  # in `metadata`: `get_state()` gives JSON data, for `set_state()`


class Outcome(NamedTuple):
    obs: NDArray[np.float32]  # [E, N, D]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [E, N]
    terminated: NDArray[np.bool_]  # [E]
    truncated: NDArray[np.bool_]  # [E]; truncated and not terminated
    last_obs: NDArray[np.float32]  # [truncations, N, D]: how those episodes really ended


class blaming_the_env(AbstractContextManager[None]):  # a generator would slow down small steps
    """Raises an `EnvError` in place of any other."""

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, EnvError):
            raise EnvError(cause_of(error)) from error


def not_finite(values: NDArray[Any], what: str) -> dict[int, str]:
    """Describe a NaN or an infinity in each slot of rewards [E, N] or observations [E, N, D]."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return {}
    places = np.argwhere(~np.isfinite(values)).tolist()
    return {at[0]: f"agent {at[1]}'s {what} was {values[tuple(at)]}" for at in places}


def _reported(info: Mapping[str, Any], name: str) -> Any:
    if name not in info:
        raise EnvError(f"its metadata reports {name!r}, but a step's info lacks that")
    return info[name]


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

    def __init__(
        self, envs: VectorEnv[Any, Any, Any], first_info: Mapping[str, Any], masked: bool
    ) -> None:
        self.envs: Any = envs
        masked |= MASK in first_info or ALIVE in first_info
        self.codec = Codec.of_arrays(
            envs.single_observation_space, envs.single_action_space, masked, envs.metadata
        )
        self.layout = self.codec.layout
        self.info: dict[str, Any] = {}
        self._type = None if self.layout.crowd else np.float32
        self._given: np.dtype[Any] = np.dtype(float)  # the type of the first observations
        if self.layout.masked:
            self._exists = np.arange(self.layout.actions) < np.c_[self.codec.sizes]  # [N, A]

    def _rows(self, obs: Any, info: Mapping[str, Any], slots: Any = ...) -> NDArray[np.float32]:
        layout = self.layout
        rows = np.asarray(obs, self._type)
        if rows.ndim != 3:
            rows = rows.reshape(len(rows), layout.agents, -1)
        if not layout.masked:
            return rows
        flags = np.ones((*rows.shape[:2], layout.actions + 1), np.float32)
        flags[..., :-1] = self._masks(info)[slots] if MASK in info else self._exists
        self.codec.needs_flags |= MASK in info or ALIVE in info
        self._given = np.result_type(self._given, np.asarray(obs).dtype)
        if ALIVE in info:
            flags *= info[ALIVE][slots][..., None]
        return np.concatenate([rows, flags], axis=-1)

    @staticmethod
    def _masks(info: Mapping[str, Any]) -> NDArray[Any]:
        """Return [E, N, A]. Gymnasium marks the slots that have given one."""
        masks, given = np.asarray(info[MASK]), info.get(f"_{MASK}")
        return masks if given is None or given.all() else np.where(given[:, None, None], masks, 1)

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        with blaming_the_env():
            obs, self.info = self.envs.reset(seed=list(map(self.codec.seed, seeds)))
            self._given = np.asarray(obs).dtype
            return self._rows(obs, self.info)

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        try:
            return self._step(actions)
        except Exception as error:  # `blaming_the_env` would take a tenth of a tabular step
            raise EnvError(cause_of(error)) from error

    def _step(self, actions: NDArray[Any]) -> Outcome:
        layout = self.layout
        if layout.continuous:
            actions = stretched(actions, self.envs.single_action_space)
        elif MASK in self.info and not layout.masked:  # the learner saw no mask, but keeps to it
            masks = self._masks(self.info)
            is_legal = np.take_along_axis(masks, actions[..., None], -1)[..., 0]
            actions = np.where(is_legal, actions, masks.argmax(-1))
        obs, reward, terminated, truncated, info = self.envs.step(actions)
        if (reward.shape, terminated.shape) != (actions.shape[:2], actions.shape[:1]):
            raise UserError(
                f"a vector env gives rewards [E, N] and flags [E], got the shapes {reward.shape} "
                f"and {terminated.shape}"
            )
        if layout.shared_reward and ALIVE in info:
            reward = shared_by_all(reward)
        rows, truncated, self.info = self._rows(obs, info), truncated > terminated, info
        last_obs = rows[:0]
        if "final_obs" in info and np.count_nonzero(truncated):  # faster than `any`
            final_obs = info["final_obs"][truncated].tolist()
            last_obs = self._rows(final_obs, info.get("final_info", {}), truncated)
        return Outcome(rows, reward, terminated, truncated, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        final, ended = self.info.get("final_info", self.info), self.info.get("_final_obs", False)
        return {
            name: np.where(ended, _reported(final, name), _reported(self.info, name))
            for name in self.layout.reports
        }

    def narrow(self) -> Narrow | None:
        """Say which numbers have come in a type of under 32 bits."""
        columns = np.arange(self.layout.obs_size) < np.full(
            (self.layout.agents, 1), self.layout.features
        )
        return Narrow(columns, self._given) if self._given.itemsize < 4 else None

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
        self.codec = self.adapters[0].codec
        self.info: dict[str, Any] = {}

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        with blaming_the_env():
            return np.array([x.reset(seed) for x, seed in zip(self.adapters, seeds, strict=True)])

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        with blaming_the_env():
            return self._step(actions)

    def _step(self, actions: NDArray[np.int64]) -> Outcome:
        layout = self.codec.layout
        steps = [
            one.step(joint) for one, joint in zip(self.adapters, actions.tolist(), strict=True)
        ]
        obs, reward, terminated, truncated = map(np.array, zip(*steps, strict=True))
        last_obs, infos = obs[truncated], [one.info for one in self.adapters]
        ends = list(zip(infos, terminated | truncated, strict=True)) if layout.reports else []
        self._reports = {
            name: np.array(
                [_reported(x, name) if over else x.get(name, np.nan) for x, over in ends], float
            )
            for name in layout.reports
        }
        if layout.masked:
            # Their value is that of agents who could act on, which is all that a network has met.
            last_obs[..., -1] = last_obs[..., layout.legal].any(-1)
        for slot in np.flatnonzero(terminated | truncated):
            obs[slot] = self.adapters[slot].reset(None)
        return Outcome(obs, reward, terminated, truncated, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        return self._reports

    def narrow(self) -> Narrow | None:
        """Say which numbers have come in a type of under 32 bits."""
        columns, types = self.codec.blank().astype(np.bool_), []
        for agent, flattener in enumerate(self.codec.flatteners):
            for part, dtype in flattener.narrow_parts():
                columns[agent, part] = True
                types.append(dtype)
        dtype = np.result_type(np.bool_, *types)
        return Narrow(columns, dtype) if types and dtype.itemsize < 4 else None

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        each = zip(self.adapters, actions, others, strict=True)
        return np.array([one.env.unwrapped.counterfactuals(*pair) for one, *pair in each], float)

    def get_state(self) -> list[Any] | None:
        env = self.adapters[0].env
        # A wrapper, such as a time limit, has state that the env inside knows nothing of.
        if env is not env.unwrapped or not getattr(env, "metadata", {}).get(SAVES_STATE):
            return None
        # Nor does the env know of the global generators that it draws from.
        is_whole = not self.adapters[0].randomness.generators
        return [one.env.get_state() for one in self.adapters] if is_whole else None

    def set_state(self, state: list[Any]) -> None:
        for one, saved in zip(self.adapters, state, strict=True):
            one.env.set_state(saved)

    def close(self) -> None:
        for one in self.adapters:
            one.env.close()
