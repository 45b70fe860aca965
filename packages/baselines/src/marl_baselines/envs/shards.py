"""Slow environments, shared out among worker processes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.vectors import LoopedVector, Outcome, blaming_the_env
from marl_baselines.processes import start_workers

_shard: list[LoopedVector] = []  # in a worker, its environments


class ShardedVector:
    """Plays exactly as a `LoopedVector` does. This process takes the first shard itself."""

    def __init__(self, make: Callable[[], Adapter], count: int, shards: int) -> None:
        edges = np.linspace(0, count, shards + 1, dtype=int).tolist()
        self.slots = [slice(*ends) for ends in pairwise(edges)]
        self.workers = [start_workers(1, _make, make, s.stop - s.start) for s in self.slots[1:]]
        self.own = LoopedVector(make, edges[1])
        self.info: dict[str, Any] = {}

    def _each(self, method: str, *per_slot: Any) -> list[Any]:
        own, *others = ([values[slots] for values in per_slot] for slots in self.slots)
        pending = [
            w.submit(_call, method, *part) for w, part in zip(self.workers, others, strict=True)
        ]
        with blaming_the_env():  # also for a worker that it has crashed
            return [getattr(self.own, method)(*own), *(future.result() for future in pending)]

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        return np.concatenate(self._each("reset", seeds))

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        return Outcome(*map(np.concatenate, zip(*self._each("step", actions), strict=True)))

    def reports(self) -> dict[str, NDArray[Any]]:
        shards = self._each("reports") if self.own.reports() else [{}]
        return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(self._each("counterfactuals", actions, others))

    def get_state(self) -> list[Any] | None:
        shards = self._each("get_state")
        return None if shards[0] is None else [state for shard in shards for state in shard]

    def set_state(self, state: list[Any]) -> None:
        self._each("set_state", state)

    def close(self) -> None:
        self.own.close()
        for worker in self.workers:
            worker.shutdown(kill_workers=True)


def _make(make: Callable[[], Adapter], count: int) -> None:
    _shard.append(LoopedVector(make, count))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_shard[0], method)(*arguments)
