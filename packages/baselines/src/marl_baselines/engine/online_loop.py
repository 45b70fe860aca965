"""The loop of the learners that learn from each step at once, and keep none."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine.collector import Collector
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.vectors import Outcome


class OnlineCollector(Collector):
    """A subclass plays and learns in `learn`, and says what it keeps besides in `kept`."""

    def __init__(
        self, stack: Stack, kept: dict[str, Tensor], counted: tuple[str, ...] = ()
    ) -> None:
        super().__init__(stack)
        self.kept = kept
        self._see(self.first_obs())
        names = ["train_reward", *(f"train_{name}" for name in self.layout.reports), *counted]
        self.sums = {name: np.zeros(len(stack.runs)) for name in ("rounds", *names)}

    def restart(self, obs: NDArray[Any]) -> None:
        self._see(obs)

    def _see(self, obs: NDArray[Any]) -> None:
        alive = self.envs.vector.info.get("alive", True)
        self.obs = obs  # [R, E, N, D]
        self.alive = np.broadcast_to(alive, (obs.shape[0] * obs.shape[1], obs.shape[2]))
        self.alive = np.array(self.alive, np.bool_).reshape(obs.shape[:3])

    @abstractmethod
    def learn(self) -> None:
        """Choose actions, call `play` once, and learn from what it gives."""

    def play(self, actions: NDArray[np.int64]) -> Outcome:
        outcome = self.envs.step(actions)
        acted = self.alive.sum((1, 2)).clip(min=1)
        self.sums["train_reward"] += outcome.reward.sum((1, 2), where=self.alive) / acted
        for name, values in self.envs.vector.reports().items():
            self.sums[f"train_{name}"] += values.reshape(len(acted), -1).mean(1)
        self._see(outcome.obs)
        return outcome

    def train(self, until: int) -> None:
        while self.step < until:
            self.learn()
            self.sums["rounds"] += 1
            self.step += self.stack.config.envs

    def metrics(self) -> list[dict[str, float]]:
        rounds, *sums = self.sums.values()
        means = np.array(sums) / np.where(rounds > 0, rounds, np.nan)
        for total in self.sums.values():
            total[:] = 0
        return [dict(zip(list(self.sums)[1:], run, strict=True)) for run in means.T.tolist()]

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.kept.items()
        arrays = {"obs": self.obs, "alive": self.alive, **self.sums}
        yield from ((name, torch.from_numpy(array)) for name, array in arrays.items())
