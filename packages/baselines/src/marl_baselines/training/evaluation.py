"""Scoring every run of a stack in each of its modes, on environments and streams of its own."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.envs.stacked import StackedEnvs
from marl_baselines.errors import UserError
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.backend import Program
from marl_baselines.nn.rng import RunKeys

LONGEST_EPISODE = 100_000


class Evaluator:
    """Plays all lanes at once. A lane, on the axis L, is one run in one mode."""

    def __init__(self, stack: Stack, modes: Sequence[Mode]) -> None:
        self.stack, self.modes = stack, modes
        self.lanes = [(run, mode.name) for mode in modes for run in stack.runs[mode.runs]]
        self.seeds = [run.seed for run, _ in self.lanes]
        ends = accumulate((len(stack.runs[mode.runs]) for mode in modes), initial=0)
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.envs = StackedEnvs(stack.task, stack.team, len(self.lanes), stack.config.eval_episodes)
        self.keys = RunKeys(self.seeds, "evaluation", stack.device)
        obs = np.zeros(self.envs.shape, np.float32)
        self.acting = Program(self._act, stack.backend, obs, compiled=False)

    def _act(self, obs: Tensor) -> Tensor:
        rng, obs = self.keys.next(), obs.transpose(1, 2)  # [L, N, E, D]
        actions = [
            mode.act(obs[lanes], rng[lanes])
            for mode, lanes in zip(self.modes, self.spans, strict=True)
        ]
        return torch.cat(actions).mT.contiguous()

    def returns(self, step: int, episodes: int) -> NDArray[np.float64]:
        """Return each lane's returns, [L, episodes]. A run's modes play the same boards."""
        rounds = range(0, episodes, self.envs.shape[1])
        played = [self._round(f"evaluation at {step} from {first}") for first in rounds]
        return np.concatenate(played, axis=1)[:, :episodes]

    def _round(self, purpose: str) -> NDArray[np.float64]:
        """Play one episode in every environment. More would favour those that end early."""
        self.keys.restart(purpose)
        obs = self.envs.reset(self.seeds, purpose)
        earned = np.zeros(obs.shape[:3])  # [L, E, N]
        playing = np.ones(obs.shape[:2], np.bool_)
        for _ in range(LONGEST_EPISODE):
            self.acting.inputs[0][:] = obs
            self.acting.start()
            obs, reward, terminated, timed_out = self.envs.step(self.acting.result())
            earned += reward * playing[..., None]
            playing &= ~(terminated | timed_out)
            if not playing.any():
                return earned[..., 0] if self.stack.team.shared_reward else earned.sum(-1)
        raise UserError(
            f"an episode of {self.stack.task.spec.id} went on for {LONGEST_EPISODE:,} steps; "
            "give the environment a time limit"
        )
