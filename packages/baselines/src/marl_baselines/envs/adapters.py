"""One environment, from Gymnasium or from PettingZoo, as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.envs.codec import ALIVE, MASK, Codec
from marl_baselines.errors import UserError

Rows = NDArray[np.float32]  # [N, D]

RETURNED = {"reset": ("obs", "info"), "step": ("obs", "rewards", "terminated", "truncated", "info")}


def _parts(method: str, returned: Any) -> Any:
    names = RETURNED[method]
    is_whole = isinstance(returned, tuple | list) and len(returned) == len(names)
    if not (is_whole and isinstance(returned[-1], Mapping)):
        raise UserError(f"its {method}() must return {', '.join(names)}, got {returned!r:.100}")
    return returned


class Adapter(ABC):
    env: Any
    codec: Codec
    observed: Any = None  # the last observation, as the environment gave it
    info: dict[str, Any]  # that came with it; in PettingZoo, the first agent's

    @abstractmethod
    def reset(self, seed: int | None) -> Rows: ...

    @abstractmethod
    def step(self, actions: Sequence[int]) -> tuple[Rows, Sequence[float], bool, bool]:
        """Return observations, rewards, and whether the episode has terminated or timed out."""


class TupleAdapter(Adapter):
    """A Gymnasium env with a Tuple space for observations and another for actions."""

    def __init__(self, env: Any) -> None:
        self.env = env
        seen, acts = env.observation_space, env.action_space
        if not (isinstance(seen, spaces.Tuple) and isinstance(acts, spaces.Tuple)):
            raise UserError(
                f"it observes a {type(seen).__name__} and acts in a {type(acts).__name__}, "
                "where a multi-agent env has two Tuple spaces with an entry per agent"
            )
        masked = bool({MASK, ALIVE} & _parts("reset", env.reset(seed=0))[1].keys())
        self.codec = Codec(range(len(acts)), seen, acts, masked, env.metadata)

    def _rows(self, obs: Any, info: dict[str, Any]) -> Rows:
        self.observed, self.info, rows = obs, info, self.codec.blank()
        if not isinstance(obs, tuple | list | np.ndarray) or len(obs) != len(rows):
            raise UserError(f"expected a tuple of {len(rows)} observations, got {obs!r:.100}")
        masks = info.get(MASK, [None] * len(rows))
        for agent in np.flatnonzero(info[ALIVE]).tolist() if ALIVE in info else range(len(rows)):
            self.codec.fill(rows, agent, obs[agent], masks[agent])
        return rows

    def reset(self, seed: int | None) -> Rows:
        return self._rows(*_parts("reset", self.env.reset(seed=seed)))

    def step(self, actions: Sequence[int]) -> tuple[Rows, Sequence[float], bool, bool]:
        joint = [self.codec.action(agent, index) for agent, index in enumerate(actions)]
        obs, rewards, terminated, truncated, info = _parts("step", self.env.step(joint))
        terminated = bool(np.all(terminated))
        return (
            self._rows(obs, info),
            rewards,
            terminated,
            not terminated and bool(np.all(truncated)),
        )


class CrowdAdapter(Adapter):
    """A Gymnasium env with arrays for all agents."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.codec = Codec.of_arrays(env.observation_space, env.action_space, False, env.metadata)

    def reset(self, seed: int | None) -> Rows:
        self.observed, self.info = self.env.reset(seed=seed)
        return np.reshape(self.observed, (self.codec.team.agents, -1))

    def step(self, actions: Sequence[int]) -> tuple[Rows, Sequence[float], bool, bool]:
        self.observed, rewards, terminated, truncated, self.info = self.env.step(
            np.asarray(actions)
        )
        rows = np.reshape(self.observed, (len(actions), -1))
        return rows, rewards, terminated, truncated and not terminated


class ZooAdapter(Adapter):
    """A PettingZoo env. Agents may leave and join; the episode ends when none is left."""

    def __init__(self, env: Any) -> None:
        import pettingzoo.utils  # slow to import, and only these envs need it

        if isinstance(env, pettingzoo.AECEnv):
            if not env.metadata.get("is_parallelizable"):
                raise UserError("its agents take turns; its metadata must say is_parallelizable")
            env = pettingzoo.utils.aec_to_parallel(env)
        if not isinstance(env, pettingzoo.ParallelEnv):
            raise UserError(f"it gives a {type(env).__name__}, which is no PettingZoo env")
        self.env, names = env, env.possible_agents
        seen, acts = list(map(env.observation_space, names)), list(map(env.action_space, names))
        self.codec = Codec(names, seen, acts, masked=True, metadata=getattr(env, "metadata", {}))

    def _rows(self, obs: dict[Any, Any], infos: dict[Any, Any], terminated: Any) -> Rows:
        self.observed, rows, acting = obs, self.codec.blank(), set(self.env.agents)
        self.info = next(iter(infos.values()), {})
        for agent, name in enumerate(self.codec.names):
            info = infos.get(name, {})
            if name in obs and not terminated.get(name) and info.get(ALIVE, True):
                self.codec.fill(rows, agent, obs[name], info.get(MASK))
                rows[agent, -1] = name in acting  # one that timed out has a future, but no turn
        return rows

    def reset(self, seed: int | None) -> Rows:
        obs, infos = _parts("reset", self.env.reset(seed=seed))
        return self._rows(obs, infos, {})

    def step(self, actions: Sequence[int]) -> tuple[Rows, Sequence[float], bool, bool]:
        names, acting = self.codec.names, set(self.env.agents)
        joint = {
            name: self.codec.action(agent, actions[agent])
            for agent, name in enumerate(names)
            if name in acting
        }
        obs, rewards, terminated, _, infos = _parts("step", self.env.step(joint))
        over = not self.env.agents
        timed_out = over and not all(terminated[name] for name in joint)
        paid = [rewards.get(name, 0.0) for name in names]
        return self._rows(obs, infos, terminated), paid, over and not timed_out, timed_out
