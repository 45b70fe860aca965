"""An environment's own vector env."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from marl_baselines.envs.actions import stretched
from marl_baselines.envs.adapters import Adapter, Rows, Step
from marl_baselines.envs.codec import ALIVE, MASK, STATE, Codec, shared_by_all
from marl_baselines.envs.global_random import OwnRandomness
from marl_baselines.envs.layout import Narrow
from marl_baselines.envs.vectors import SAVES_STATE, Outcome, States, blaming_the_env, reported
from marl_baselines.errors import EnvError, UserError, cause_of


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
        self._starts = np.array(getattr(envs.single_action_space, "start", 0))
        self._starts_at_0, self._truncated = not self._starts.any(), np.zeros(0, np.bool_)

    def _rows(self, obs: Any, info: Mapping[str, Any], slots: Any = ...) -> NDArray[np.float32]:
        layout = self.layout
        rows = np.asarray(obs, self._type)
        if rows.ndim != 3:
            rows = rows.reshape(len(rows), layout.agents, -1)
        if not layout.masked:
            return rows
        flags = np.ones((*rows.shape[:2], layout.actions + 1), np.float32)
        flags[..., :-1] = self._masks(info)[slots] if MASK in info else self.codec.exists
        self.codec.needs_flags |= MASK in info or ALIVE in info
        self._given = np.result_type(self._given, np.asarray(obs).dtype)
        if ALIVE in info:
            flags *= info[ALIVE][slots][..., None]
        return np.concatenate([rows, flags], axis=-1)

    def _masks(self, info: Mapping[str, Any]) -> NDArray[Any]:
        """Return [E, N, A]. Gymnasium marks the slots that have given one."""
        masks, given = np.asarray(info[MASK]), info.get(f"_{MASK}")
        if not self.layout.discrete and masks.shape[-1] != self.layout.actions:
            masks, packed = np.tile(self.codec.exists, (len(masks), 1, 1)), masks
            masks[:, self.codec.own] = packed.reshape(len(masks), -1)
        return masks if given is None or given.all() else np.where(given[:, None, None], masks, 1)

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        with blaming_the_env():
            obs, self.info = self._reset(list(map(self.codec.seed, seeds)))
            self._given, self._truncated = np.asarray(obs).dtype, np.zeros(len(seeds), np.bool_)
            return self._rows(obs, self.info)

    def _reset(self, seeds: list[int]) -> Any:
        return self.envs.reset(seed=seeds)

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        try:
            return self._step(actions)
        except Exception as error:  # `blaming_the_env` would take a tenth of a tabular step
            raise EnvError(cause_of(error)) from error

    def _step(self, actions: NDArray[Any]) -> Outcome:
        layout = self.layout
        if layout.numbers:
            actions = stretched(actions, self.envs.single_action_space)
        elif not layout.discrete:
            legal = self._masks(self.info) if MASK in self.info else self.codec.exists
            actions = self.codec.options(actions, legal)
        elif MASK in self.info and not layout.masked:  # the learner saw no mask, but keeps to it
            masks = self._masks(self.info)
            is_legal = np.take_along_axis(masks, actions[..., None], -1)[..., 0]
            actions = np.where(is_legal, actions, masks.argmax(-1))
        if not self._starts_at_0:
            actions = actions + self._starts
        obs, reward, terminated, truncated, info = self.envs.step(actions)
        if (reward.shape, terminated.shape) != (actions.shape[:2], actions.shape[:1]):
            raise UserError(
                f"a vector env gives rewards [E, N] and flags [E], got the shapes {reward.shape} "
                f"and {terminated.shape}"
            )
        if layout.shared_reward and ALIVE in info:
            reward = shared_by_all(reward)
        rows, truncated, self.info = self._rows(obs, info), truncated > terminated, info
        last_obs, self._truncated = rows[:0], truncated
        if np.count_nonzero(truncated) and ("final_obs" in info or not layout.crowd):
            if "final_obs" not in info:
                raise UserError("when a vector env truncates an episode, its info needs final_obs")
            final_obs = info["final_obs"][truncated]
            final_obs = final_obs.tolist() if final_obs.dtype == object else final_obs
            last_obs = self._rows(final_obs, info.get("final_info", {}), truncated)
        return Outcome(rows, reward, terminated, truncated, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        final, ended = self.info.get("final_info", self.info), self.info.get("_final_obs", False)
        return {
            name: np.where(ended, reported(final, name), reported(self.info, name))
            for name in self.layout.reports
        }

    def states(self) -> States:
        with blaming_the_env():
            now = np.array(self.info[STATE], np.float32).reshape(len(self._truncated), -1)
            last = self.info["final_info"][STATE] if self._truncated.any() else now
            return States(now, np.asarray(last, np.float32).reshape(now.shape)[self._truncated])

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


class OneSeedVector(NativeVector):
    """A vector env that takes one seed for all its slots, so that each run needs its own."""

    def __init__(self, *vector: Any, generators: Collection[str]) -> None:
        super().__init__(*vector)
        self.randomness = OwnRandomness(generators)

    def _reset(self, seeds: list[int]) -> Any:
        self.randomness.seed(seeds[0])
        with self.randomness:
            return self.envs.reset(seed=seeds[0])

    def _step(self, actions: NDArray[Any]) -> Outcome:
        with self.randomness:
            return super()._step(actions)


class SlotAdapter(Adapter):
    """A vector env of one slot, for an environment that has no other form."""

    def __init__(self, vector: NativeVector) -> None:
        super().__init__(vector.envs, ())
        self.vector, self.codec = vector, vector.codec

    def _reset(self, seed: int | None) -> Rows:
        return self.vector.reset([seed or 0])[0]  # type: ignore[no-any-return]

    def _step(self, actions: Sequence[int]) -> Step:
        obs, reward, terminated, truncated, _ = self.vector.step(np.array([actions]))
        return obs[0], reward[0], bool(terminated[0]), bool(truncated[0])
