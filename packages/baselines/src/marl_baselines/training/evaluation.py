"""Scoring every run of a stack in each of its modes, on environments and streams of its own."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.envs.episodes import LONGEST_EPISODE, endless
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.protocol import Learner
from marl_baselines.nn.backend import Program
from marl_baselines.nn.rng import RunKeys


class Scores(NamedTuple):
    returns: NDArray[np.float64]  # [L, episodes], of the team
    agent_returns: NDArray[np.float64]  # [L, episodes, N]
    lengths: NDArray[np.int64]  # [L, episodes]


class Evaluator:
    """Plays all lanes at once. A lane, on the axis L, is one run in one mode."""

    def __init__(self, learner: Learner, modes: Sequence[Mode]) -> None:
        self.stack = stack = learner.stack
        self.modes, self.scaling = modes, learner.scaling
        runs = range(len(stack.runs))
        self.lanes = [(run, mode.name) for mode in modes for run in runs[mode.runs]]
        self.seeds = [stack.runs[run].seed for run, _ in self.lanes]
        ends = accumulate((len(runs[mode.runs]) for mode in modes), initial=0)
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.envs = stack.envs(len(self.lanes), stack.config.eval_episodes)
        self.keys = RunKeys(self.seeds, "evaluation", stack.device)
        obs = np.zeros(self.envs.shape, np.float32)
        self.acting = Program(self._act, stack.backend, obs, compiled=False)

    def _act(self, obs: Tensor) -> Tensor:
        rng, obs = self.keys.next(), self.scaling(obs).transpose(1, 2)  # [L, N, E, D]
        actions = [
            mode.act(obs[lanes], rng[lanes])
            for mode, lanes in zip(self.modes, self.spans, strict=True)
        ]
        return torch.cat(actions).mT.contiguous()

    def scores(
        self, purpose: str, episodes: int, pause: Callable[[], None] = lambda: None
    ) -> Scores:
        """Play the episodes that `purpose` names; a run's modes all start from the same ones."""
        rounds = []
        for first in range(0, episodes, self.envs.shape[1]):
            pause()
            rounds.append(self._round(f"{purpose} from {first}"))
        earned, lengths = (
            np.concatenate(part, 1)[:, :episodes] for part in zip(*rounds, strict=True)
        )
        returns = earned[..., 0] if self.stack.team.shared_reward else earned.sum(-1)
        return Scores(returns, earned, lengths)

    def _round(self, purpose: str) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Play one episode in every environment. More would favour those that end early."""
        self.keys.restart(purpose)
        obs = self.envs.reset(self.seeds, purpose)
        earned, lengths = np.zeros(obs.shape[:3]), np.zeros(obs.shape[:2], np.int64)
        playing = np.ones(obs.shape[:2], np.bool_)
        for _ in range(LONGEST_EPISODE):
            self.acting.inputs[0][:] = obs
            self.acting.start()
            obs, reward, terminated, timed_out, _ = self.envs.step(self.acting.result())
            np.add(earned, reward, out=earned, where=playing[..., None])
            lengths += playing
            playing &= ~(terminated | timed_out)
            if not playing.any():
                return earned, lengths
        raise endless(self.stack.task.name)

    def close(self) -> None:
        self.envs.vector.close()
