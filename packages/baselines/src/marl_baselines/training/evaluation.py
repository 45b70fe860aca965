"""Scoring every run of a stack in each of its modes, on environments and streams of its own."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine.program import Program
from marl_baselines.engine.protocol import Learner, Mode
from marl_baselines.engine.rng import RunKeys
from marl_baselines.envs.episodes import LONGEST_EPISODE
from marl_baselines.envs.layout import Layout
from marl_baselines.errors import EnvError

MOST_OWN_RETURNS = 32  # agents, above which only the team's return is recorded


class Scores(NamedTuple):
    returns: NDArray[np.float64]  # [L, episodes], of the team
    agent_returns: NDArray[np.float64]  # [L, episodes, N, or 0 if they are too many]
    lengths: NDArray[np.int64]  # [L, episodes]
    reports: NDArray[np.float64]  # [L, episodes, the environment's own figures], at the end
    team_returns: NDArray[np.float64]  # [L, episodes, teams, or 0 if there are not several]

    def figures(self, layout: Layout) -> list[dict[str, float]]:
        """Return each lane's means, named as in `metrics.csv`."""
        own = [f"return_agent_{agent}" for agent in range(self.agent_returns.shape[2])]
        teams = [f"return_team_{team}" for team in range(self.team_returns.shape[2])]
        names = ["return", "episode_length", *teams, *own, *layout.reports]
        parts = self.returns, self.lengths, self.team_returns, self.agent_returns, self.reports
        means = np.column_stack([values.mean(1) for values in parts])
        return [dict(zip(names, lane, strict=True)) for lane in means.tolist()]


class Evaluator:
    """Plays all lanes at once. A lane, on the axis L, is one run in one mode."""

    def __init__(self, learner: Learner, modes: Sequence[Mode]) -> None:
        self.stack = stack = learner.stack
        self.modes, self.failed = modes, learner.failed
        runs = range(len(stack.runs))
        self.lanes = [(run, mode.name) for mode in modes for run in runs[mode.runs]]
        self.seeds = [stack.runs[run].seed for run, _ in self.lanes]
        ends = accumulate((len(runs[mode.runs]) for mode in modes), initial=0)
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.envs = stack.envs(len(self.lanes), stack.config.eval_episodes)
        self.keys = RunKeys(self.seeds, "evaluation", stack.device)
        self.acting: Program | None = None

    def _actions(self, obs: NDArray[Any]) -> NDArray[np.int64]:
        if self.stack.layout.crowd:  # too large to copy
            return self._act(torch.from_numpy(obs).to(self.stack.device)).cpu().numpy()
        self.acting = self.acting or self.stack.program(self._act, obs, compiled=False)
        self.acting.inputs[0][:] = obs
        self.acting.start()
        return self.acting.result()

    def _act(self, obs: Tensor) -> Tensor:
        rng = self.keys.next()
        actions = [
            mode.act(obs[lanes].transpose(1, 2), rng[lanes])
            for mode, lanes in zip(self.modes, self.spans, strict=True)
        ]
        return torch.cat(actions).transpose(1, 2).contiguous()

    def scores(
        self, purpose: str, episodes: int, pause: Callable[[], None] = lambda: None
    ) -> Scores:
        """Play the episodes that `purpose` names; a run's modes all start from the same ones."""
        firsts = range(0, episodes, self.envs.shape[1])
        rounds = [self._round(f"{purpose} from {first}", pause) for first in firsts]
        return Scores(*(np.concatenate(x, 1)[:, :episodes] for x in zip(*rounds, strict=True)))

    def _round(self, purpose: str, pause: Callable[[], None]) -> Scores:
        """Play one episode in every environment. More would favour those that end early."""
        layout, length = self.stack.layout, self.stack.config.eval_length
        self.keys.restart(purpose)
        for mode in self.modes:
            mode.reset()
        obs = self.envs.reset(self.seeds, purpose)
        earned, lengths = np.zeros(obs.shape[:3]), np.zeros(obs.shape[:2], np.int64)
        playing, reports = (
            np.ones(obs.shape[:2], np.bool_),
            np.zeros((*lengths.shape, len(layout.reports))),
        )
        for _ in range(length or LONGEST_EPISODE):
            pause()
            obs, reward, terminated, truncated, _ = self.envs.step(self._actions(obs))
            np.add(earned, reward, out=earned, where=playing[..., None])
            for at, values in enumerate(self.envs.vector.reports().values()):
                np.copyto(reports[..., at], values.reshape(playing.shape), where=playing)
            lengths += playing
            playing &= ~(terminated | truncated)
            if not playing.any():
                break
        self._check_finite()
        if playing.any() and length is None:
            raise EnvError(
                f"an episode went on for {LONGEST_EPISODE:,} steps, so it needs a time limit"
            )
        returns = layout.total(earned)
        own = earned if layout.agents <= MOST_OWN_RETURNS else np.empty((*returns.shape, 0))
        return Scores(returns, own, lengths, reports, layout.by_team(earned))

    def _check_finite(self) -> None:
        """A run that has diverged may itself have caused a NaN, and reports no figure anyway."""
        faults, self.envs.faults = self.envs.faults, {}
        for lane, fault in faults.items():
            if not self.failed()[self.lanes[lane][0]]:
                raise EnvError(f"in an evaluation of seed {self.seeds[lane]}, {fault}")

    def close(self) -> None:
        self.envs.vector.close()
