"""Many environments at once: what any such vector offers, and a loop over single ones."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.layout import WAITING, Narrow
from marl_baselines.errors import EnvError, cause_of

SAVES_STATE = "saves_state"  # in `metadata`: `get_state()` gives JSON data, for `set_state()`


class Outcome(NamedTuple):
    obs: NDArray[np.float32]  # [E, N, D]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [E, N]
    terminated: NDArray[np.bool_]  # [E]
    truncated: NDArray[np.bool_]  # [E]; truncated and not terminated
    last_obs: NDArray[np.float32]  # [truncations, N, D]: how those episodes really ended


class States(NamedTuple):
    now: NDArray[np.float32]  # [E, S], beside `Outcome.obs`
    last: NDArray[np.float32]  # [truncations, S], beside `Outcome.last_obs`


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


def reported(info: Mapping[str, Any], name: str) -> Any:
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

    def states(self) -> States:
        """Return the global states of the latest step or reset, if its task asks for them."""

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        """Return [E, N]: the reward if agent i alone played its action in `others`."""

    def get_state(self) -> list[Any] | None:
        """Return JSON data, or None if the environment cannot save its state."""

    def set_state(self, state: list[Any]) -> None: ...

    def close(self) -> None: ...


class LoopedVector:
    def __init__(self, make: Callable[[], Adapter], count: int) -> None:
        self.adapters = [make() for _ in range(count)]
        self.codec = self.adapters[0].codec
        self._last: list[NDArray[np.float32]] = []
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
                [reported(x, name) if over else x.get(name, np.nan) for x, over in ends], float
            )
            for name in layout.reports
        }
        if layout.masked:
            # Their value is that of agents who could act on, which is all that a network has met.
            has_future = last_obs[..., layout.legal].any(-1)
            last_obs[..., -1] = np.where(last_obs[..., -1] == WAITING, WAITING, has_future)
        if self.adapters[0].gives_state:
            self._last = [self.adapters[slot].state() for slot in np.flatnonzero(truncated)]
        for slot in np.flatnonzero(terminated | truncated):
            obs[slot] = self.adapters[slot].reset(None)
        return Outcome(obs, reward, terminated, truncated, last_obs)

    def reports(self) -> dict[str, NDArray[Any]]:
        return self._reports

    def states(self) -> States:
        with blaming_the_env():
            now = np.array([one.state() for one in self.adapters])
            return States(now, np.array(self._last, np.float32).reshape(-1, now.shape[1]))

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
        # Nor does the env know of the global generators that it draws from, or of who waits.
        is_whole = not (self.adapters[0].randomness.generators or self.codec.layout.turns)
        return [one.env.get_state() for one in self.adapters] if is_whole else None

    def set_state(self, state: list[Any]) -> None:
        for one, saved in zip(self.adapters, state, strict=True):
            one.env.set_state(saved)

    def close(self) -> None:
        for one in self.adapters:
            one.env.close()
