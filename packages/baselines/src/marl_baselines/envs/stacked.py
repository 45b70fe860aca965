"""The environments of a stack of runs: one vector of them, seen as [R, E]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.envs.vectors import Outcome, not_finite
from marl_baselines.seeding import derive


class StackedEnvs:
    def __init__(self, task: Task, layout: Layout, runs: int, envs: int, cores: int = 1) -> None:
        self.vector = task.vector(runs * envs, cores, runs)
        self.shape = (runs, envs, layout.agents, layout.obs_size)
        self.is_discrete = layout.discrete
        self.faults: dict[int, str] = {}  # by run: a reward or an observation that was not finite

    def reset(self, seeds: Sequence[int], purpose: str) -> NDArray[np.float32]:
        """Seed each run's environments from its seed and the purpose, and never from its slot."""
        by_seed = {seed: derive(seed, purpose, self.shape[1]) for seed in set(seeds)}
        slots = [env_seed for seed in seeds for env_seed in by_seed[seed]]
        return self.vector.reset(slots).reshape(self.shape)

    def step(self, actions: NDArray[np.int64]) -> Outcome:
        """Play `actions` [R, E, N, ...]. The outcome has [R, E] in place of [E]."""
        if not self.is_discrete:  # those of a run that has diverged must not stop the others
            actions = np.nan_to_num(actions)
        obs, reward, terminated, truncated, last_obs = self.vector.step(
            actions.reshape(-1, *actions.shape[2:])
        )
        self.check_finite(reward, "reward")
        self.check_finite(obs, "observation")
        flags = (terminated.reshape(self.shape[:2]), truncated.reshape(self.shape[:2]))
        return Outcome(obs.reshape(self.shape), reward.reshape(self.shape[:3]), *flags, last_obs)

    def check_finite(self, values: NDArray[Any], what: str) -> None:
        for slot, fault in not_finite(values, what).items():
            self.faults.setdefault(slot // self.shape[1], fault)
