"""One environment as arrays, and the adapters for Gymnasium's."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.envs.codec import ALIVE, MASK, Codec, mask_in
from marl_baselines.envs.global_random import OwnRandomness
from marl_baselines.errors import UserError

Rows = NDArray[np.float32]  # [N, D]
Step = tuple[Rows, Any, bool, bool]

RETURNED = {"reset": ("obs", "info"), "step": ("obs", "rewards", "terminated", "truncated", "info")}


def parts_of(method: str, returned: Any) -> Any:
    names = RETURNED[method]
    is_whole = isinstance(returned, tuple | list) and len(returned) == len(names)
    if not (is_whole and isinstance(returned[-1], Mapping)):
        raise UserError(f"its {method}() must return {', '.join(names)}, got {returned!r:.100}")
    return returned


def later_seeds(first: int) -> Iterator[int]:
    """Yield the seeds of later episodes. A chain of 31-bit seeds would cycle and merge."""
    stream = random.Random(first)
    while True:
        yield stream.getrandbits(63)


class Adapter(ABC):
    codec: Codec
    observed: Any = None  # the last observation, as the environment gave it
    info: Mapping[str, Any]  # that came with it; in PettingZoo, the first agent's
    gives_state = False  # its vector env keeps the global state of each step

    def __init__(self, env: Any, generators: Collection[str]) -> None:
        self.env, self.randomness = env, OwnRandomness(generators)
        self.remake: Callable[[int], Any] | None = None  # if its constructor draws at random
        self.later_seeds: Callable[[int], Iterator[int]] = later_seeds
        self._seeds = later_seeds(0)

    def reset(self, seed: int | None) -> Rows:
        if seed is not None:
            self._seeds, seed = self.later_seeds(seed), self.codec.seed(seed)
            self.randomness.seed(seed)
            if self.remake:
                self.env.close()
                self.env = self.remake(seed)
        elif not self.codec.keeps_its_stream:  # `default_rng(None)` in `reset` would never repeat
            seed = self.codec.seed(next(self._seeds))
        with self.randomness:
            return self._reset(seed)

    def step(self, actions: Sequence[int]) -> Step:
        """Return observations, rewards [N], and whether the episode is terminated or truncated."""
        with self.randomness:
            rows, rewards, terminated, truncated = self._step(actions)
        return rows, self.codec.paid(rewards), terminated, truncated

    def state(self) -> NDArray[np.float32]:
        """Return the global state [S]."""
        # A wrapper of Gymnasium's hides it, and one of PettingZoo's may change it.
        env = self.env if hasattr(self.env, "state") else self.env.unwrapped
        with self.randomness:
            state = env.state()
        if isinstance(space := getattr(env, "state_space", None), spaces.Space):
            state = state if isinstance(space, spaces.Box) else spaces.flatten(space, state)
        return np.array(state, np.float32).ravel()

    def close(self) -> None:
        """Close the present environment. After `remake`, that is no longer the first."""
        self.env.close()

    @abstractmethod
    def _reset(self, seed: int | None) -> Rows: ...

    @abstractmethod
    def _step(self, actions: Sequence[int]) -> Step: ...


class TupleAdapter(Adapter):
    """A Gymnasium env with an entry per agent in both spaces. Its flags may be per agent too."""

    def __init__(self, env: Any, generators: Collection[str], masked: bool) -> None:
        super().__init__(env, generators)
        seen, acts = env.observation_space, env.action_space
        if not all(isinstance(x, spaces.Tuple | tuple | list) for x in (seen, acts)):
            raise UserError(
                f"it observes a {type(seen).__name__} and acts in a {type(acts).__name__}, "
                "where a multi-agent env has two Tuple spaces with an entry per agent, or is a "
                "PettingZoo env"
            )
        if len(seen) != len(acts):
            raise UserError(
                f"it has observations for {len(seen)} agents, and actions for {len(acts)}"
            )
        masked |= bool({MASK, ALIVE} & parts_of("reset", env.reset(seed=0))[1].keys())
        self.codec = Codec(range(len(acts)), seen, acts, masked, env.metadata)
        self._start()

    def _start(self) -> None:
        agents = self.codec.layout.agents
        self.masks: list[Any] = [None] * agents
        self.done = np.zeros(agents, np.bool_)  # terminated or truncated, for good

    def _rows(self, obs: Any, info: Mapping[str, Any], gone: Any = None) -> Rows:
        codec, rows = self.codec, self.codec.blank()
        self.observed, self.info = obs, info
        if not isinstance(obs, tuple | list | np.ndarray) or len(obs) != len(rows):
            raise UserError(f"expected a tuple of {len(rows)} observations, got {obs!r:.100}")
        masks, alive = (self._per_agent(info, key) for key in (MASK, ALIVE))
        for agent, seen in enumerate(obs):
            self.masks[agent] = mask = mask_in(seen, masks[agent])
            codec.needs_flags |= mask is not None or alive[agent] is not None
            is_there = (alive[agent] is None or alive[agent]) and (gone is None or not gone[agent])
            if is_there or not codec.layout.masked:
                codec.fill(rows, agent, seen, mask)
        return rows

    def _per_agent(self, info: Mapping[str, Any], key: str) -> Any:
        agents = self.codec.layout.agents
        if (values := info.get(key)) is None:
            return [None] * agents
        if not hasattr(values, "__len__") or len(values) != agents:
            raise UserError(
                f"expected {key} in info for each of {agents} agents, got {values!r:.100}"
            )
        return values

    def _reset(self, seed: int | None) -> Rows:
        self._start()
        return self._rows(*parts_of("reset", self.env.reset(seed=seed)))

    def _step(self, actions: Sequence[int]) -> Step:
        codec = self.codec
        joint = tuple(codec.action(at, x, self.masks[at]) for at, x in enumerate(actions))
        obs, rewards, terminated, truncated, info = parts_of("step", self.env.step(joint))
        if {type(terminated), type(truncated)} <= {bool, np.bool_} and not self.done.any():
            ended = bool(terminated), bool(truncated and not terminated)
            return self._rows(obs, info), rewards, *ended
        terminated, truncated = (self._flags(flags) for flags in (terminated, truncated))
        acted, gone = ~self.done, self.done | terminated
        self.done = gone | truncated
        rows = self._rows(obs, info, gone)
        if codec.layout.masked:
            rows[self.done, -1] = 0  # a truncated agent has a future, but no turn
        if np.size(rewards) == len(rows) and not codec.layout.is_one_team:
            rewards = np.where(acted, codec.paid(rewards), 0.0)
        return rows, rewards, bool(gone.all()), bool(self.done.all() and not gone.all())

    def _flags(self, given: Any) -> NDArray[np.bool_]:
        agents = self.codec.layout.agents
        if isinstance(given, Mapping) or np.size(given) not in (1, agents):
            raise UserError(
                f"expected 1 or {agents} flags for an episode's end, got {given!r:.100}"
            )
        self.codec.needs_flags |= np.size(given) > 1
        return np.broadcast_to(np.ravel(given).astype(np.bool_), agents)


class CrowdAdapter(Adapter):
    """A Gymnasium env with arrays for all agents."""

    def __init__(self, env: Any, generators: Collection[str]) -> None:
        super().__init__(env, generators)
        self.codec = Codec.of_arrays(env.observation_space, env.action_space, False, env.metadata)

    def _reset(self, seed: int | None) -> Rows:
        self.observed, self.info = self.env.reset(seed=seed)
        return np.reshape(self.observed, (self.codec.layout.agents, -1))

    def _step(self, actions: Sequence[int]) -> Step:
        self.observed, rewards, terminated, truncated, self.info = self.env.step(
            np.asarray(actions)
        )
        rows = np.reshape(self.observed, (len(actions), -1))
        return rows, rewards, terminated, truncated and not terminated
