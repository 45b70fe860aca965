"""The loop of every learner with a replay: act, update, step the environments, store."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from marl_baselines.config import MaddpgConfig
from marl_baselines.envs.stacked import StackedEnvs
from marl_baselines.learners.replay import Replay
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.backend import Program
from marl_baselines.nn.batch import Batch
from marl_baselines.nn.rng import RunRng


class ReplayCollector:
    """Drives a learner's `act(obs, step, rng)` and `update(batch)`."""

    def __init__(
        self,
        stack: Stack,
        config: MaddpgConfig,
        act: Callable[[Tensor, Tensor, RunRng], Tensor],
        update: Callable[[Batch], Tensor],
    ) -> None:
        self.step = 0
        self.config, self.team = config, stack.team
        self.act, self.update = act, update
        self.act_keys, self.replay_keys = stack.keys("acting"), stack.keys("replay")
        self.envs = StackedEnvs(stack.task, stack.team, len(stack.runs), config.envs)
        obs = self.envs.reset(stack.seeds, "training")  # [R, E, N, D]
        first_obs = torch.tensor(obs, device=stack.device)
        self.replay = Replay(stack.team, config.replay_size, first_obs)
        self.action = self._choose(first_obs)  # [R, E, N], about to be played
        self._host_action = self.action.cpu().numpy()

        reward, flags = np.zeros(obs.shape[:3], np.float32), np.zeros(obs.shape[:2], np.bool_)
        self._acting = Program(self._store_and_act, stack.backend, reward, obs, obs, flags, flags)
        self._updating = Program(self._sample_and_update, stack.backend)

    def advance(self, until: int) -> None:
        """Train until each run has made at least `until` steps."""
        reward, obs, last_obs, terminated, timed_out = self._acting.inputs
        while self.step < until:
            outcome = self.envs.step(self._host_action, last_obs)
            obs[:], reward[:], terminated[:], timed_out[:] = outcome
            self._acting.start()
            # A GPU runs the updates while the environments take their next step.
            before, self.step = self.step, self.step + self.config.envs
            for _ in range(self._updates_by(self.step) - self._updates_by(before)):
                self._updating.start()
            self._host_action = self._acting.result()

    def _updates_by(self, step: int) -> int:
        return max(0, step - self.config.warmup_steps) // self.config.update_interval

    def _choose(self, obs: Tensor) -> Tensor:
        rng = self.act_keys.next()
        step = self.replay.steps[0] * self.config.envs
        uniform = rng.integers(self.team.actions, (self.team.agents, self.config.envs))
        chosen = self.act(obs.transpose(1, 2), step, rng)  # [R, N, E]
        return torch.where(step < self.config.warmup_steps, uniform, chosen).mT.contiguous()

    def _store_and_act(
        self, reward: Tensor, obs: Tensor, last_obs: Tensor, terminated: Tensor, timed_out: Tensor
    ) -> Tensor:
        self.replay.add(self.action, reward, obs, last_obs, terminated, timed_out)
        action = self._choose(obs)
        self.action.copy_(action)
        return action

    def _sample_and_update(self) -> Tensor:
        return self.update(self.replay.sample(self.config.batch_size, self.replay_keys.next()))
