"""The environments of a stack of runs: one vector env, seen as [R, E]."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.seeding import derive


class Outcome(NamedTuple):
    obs: NDArray[np.float32]  # [R, E, N, D]; where an episode ended, the first of the next
    reward: NDArray[np.float64]  # [R, E, N]
    terminated: NDArray[np.bool_]  # [R, E]
    timed_out: NDArray[np.bool_]  # [R, E]; truncated and not terminated


class StackedEnvs:
    def __init__(self, task: Task, team: Team, runs: int, envs: int) -> None:
        self.vector = task.make(runs * envs)
        self.shape = (runs, envs, team.agents, team.obs_size)

    def reset(self, seeds: Sequence[int], purpose: str) -> NDArray[np.float32]:
        """Seed each run's environments from its seed and the purpose, and never from its slot."""
        by_seed = {seed: derive(seed, purpose, self.shape[1]) for seed in set(seeds)}
        slots = [env_seed for seed in seeds for env_seed in by_seed[seed]]
        obs, _ = self.vector.reset(seed=slots)  # type: ignore[arg-type]  # a list is allowed
        return np.asarray(obs, np.float32).reshape(self.shape)

    def step(
        self, actions: NDArray[np.int64], last_obs: NDArray[np.float32] | None = None
    ) -> Outcome:
        """Play `actions` [R, E, N]. Where time ran out, `last_obs` gets the final observation."""
        obs, reward, terminated, truncated, info = self.vector.step(
            actions.reshape(-1, self.shape[2])
        )
        timed_out = truncated & ~terminated
        if last_obs is not None and timed_out.any():
            finals = np.array(info["final_obs"][timed_out].tolist())
            last_obs[timed_out.reshape(self.shape[:2])] = finals.reshape(-1, *self.shape[2:])
        return Outcome(
            np.asarray(obs, np.float32).reshape(self.shape),
            reward.reshape(self.shape[:3]),
            terminated.reshape(self.shape[:2]),
            timed_out.reshape(self.shape[:2]),
        )
