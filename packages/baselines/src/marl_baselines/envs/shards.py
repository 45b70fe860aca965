"""Vector envs that are made of several: shards in worker processes, or one for each run."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.adapters import Adapter
from marl_baselines.envs.vectors import LoopedVector, Outcome, States, Vector, blaming_the_env

_shard: list[LoopedVector] = []  # in a worker, its environments


class JoinedVector:
    """Vector envs of equal size, one after the other."""

    def __init__(self, parts: Sequence[Vector], size: int) -> None:
        self.parts = parts
        self.slots = [slice(at * size, (at + 1) * size) for at in range(len(parts))]
        self.info: dict[str, Any] = {}

    def _each(self, method: str, *per_slot: Any) -> list[Any]:
        return [
            getattr(part, method)(*(values[slots] for values in per_slot))
            for part, slots in zip(self.parts, self.slots, strict=False)
        ]

    def reset(self, seeds: Sequence[int]) -> NDArray[np.float32]:
        return np.concatenate(self._each("reset", seeds))

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        return Outcome(*map(np.concatenate, zip(*self._each("step", actions), strict=True)))

    def reports(self) -> dict[str, NDArray[Any]]:
        shards = self._each("reports") if self.parts[0].reports() else [{}]
        return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}

    def states(self) -> States:
        return States(*map(np.concatenate, zip(*self._each("states"), strict=True)))

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(self._each("counterfactuals", actions, others))

    def get_state(self) -> list[Any] | None:
        states = self._each("get_state")
        return None if states[0] is None else states

    def set_state(self, state: list[Any]) -> None:
        for part, own in zip(self.parts, state, strict=True):
            part.set_state(own)

    def close(self) -> None:
        for part in self.parts:
            part.close()


class ShardedVector(JoinedVector):
    """Plays exactly as a `LoopedVector` does. This process takes the first shard itself."""

    def __init__(self, make: Callable[[], Adapter], count: int, shards: int) -> None:
        from marl_baselines.processes import start_workers  # loky is slow to import

        edges = np.linspace(0, count, shards + 1, dtype=int).tolist()
        slots = [slice(*ends) for ends in pairwise(edges)]
        self.workers = [start_workers(1, _make, make, x.stop - x.start) for x in slots[1:]]
        super().__init__([LoopedVector(make, edges[1])], edges[1])
        self.slots = slots

    def _each(self, method: str, *per_slot: Any) -> list[Any]:
        pending = [
            worker.submit(_call, method, *(values[slots] for values in per_slot))
            for worker, slots in zip(self.workers, self.slots[1:], strict=True)
        ]
        with blaming_the_env():  # also for a worker that it has crashed
            return super()._each(method, *per_slot) + [future.result() for future in pending]

    def get_state(self) -> list[Any] | None:
        shards = super().get_state()
        return shards and [state for shard in shards for state in shard]

    def set_state(self, state: list[Any]) -> None:
        self._each("set_state", state)

    def close(self) -> None:
        super().close()
        for worker in self.workers:
            worker.shutdown(kill_workers=True)


def _make(make: Callable[[], Adapter], count: int) -> None:
    _shard.append(LoopedVector(make, count))


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_shard[0], method)(*arguments)
