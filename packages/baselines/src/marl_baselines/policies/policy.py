"""A trained team in the user's own loop."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box

from marl_baselines.envs.adapters import Rows
from marl_baselines.envs.codec import MASK
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.policies.loading import choose_runs, restored
from marl_baselines.runs.folder import RunFolder, StrPath


class Policy:
    """Call it with all observations, as the env gives them, or use each of `actors` alone."""

    def __init__(self, folder: RunFolder, run: Run, mode: str) -> None:
        learner = restored(folder, [run])
        modes = {found.name: found.act for found in learner.modes()}
        if mode not in modes:
            raise unknown(f"mode of {run.explore}:", mode, modes)
        if learner.failed()[0]:
            raise UserError(f"the run {run.name} in {folder.path} failed: its loss was NaN")
        stack = learner.stack
        self.run, self.mode, self.task = run, mode, stack.task
        self._act, self._scaling = modes[mode], learner.scaling
        self._codec, self._keys = stack.task.codec(), stack.keys("policy")

    @property
    def actors(self) -> dict[Any, Callable[..., int]]:
        """For each agent, by index or name: `actor(obs, action_mask=None)`, blind to the others."""
        if self.mode == "coordinated":
            raise UserError("in the coordinated mode agents choose together; call the policy")
        return {name: partial(self._act_alone, at) for at, name in enumerate(self._codec.names)}

    def __call__(self, obs: Any, info: Mapping[Any, Any] | None = None) -> Any:
        """Map a tuple to a list of actions, or a dict to a dict. `info` may hold action masks."""
        info, names, rows = info or {}, self._codec.names, self._codec.blank()
        if isinstance(obs, Mapping):
            agents = {name: names.index(name) for name in obs}
            masks = {name: info.get(name, {}).get(MASK) for name in obs}
        elif len(obs) == len(names):
            agents = dict(enumerate(range(len(names))))
            masks = dict(enumerate(info.get(MASK, [None] * len(names))))
        else:
            raise UserError(f"expected observations of {len(names)} agents, got {len(obs)}")
        for key, agent in agents.items():
            self._fill(rows, agent, obs[key], masks[key])
        chosen = self.choose(rows)
        actions = {key: self._codec.action(agent, chosen[agent]) for key, agent in agents.items()}
        return actions if isinstance(obs, Mapping) else list(actions.values())

    def _act_alone(self, agent: int, obs: Any, action_mask: Any = None) -> int:
        rows = self._codec.blank()
        self._fill(rows, agent, obs, action_mask)
        return self._codec.action(agent, self.choose(rows)[agent])

    def _fill(self, rows: Rows, agent: int, obs: Any, mask: Any) -> None:
        space = self._codec.observed[agent]
        if isinstance(space, Box) and np.size(obs) != space.low.size:
            raise UserError(f"agent {agent} observes {space.low.size} numbers, got {np.size(obs)}")
        if mask is not None and not self._codec.team.masked:
            raise UserError("this policy was trained without action masks, and cannot heed one")
        self._codec.fill(rows, agent, obs, mask)

    def choose(self, rows: Rows) -> Sequence[int]:
        obs = self._scaling(torch.from_numpy(rows))[None, :, None]  # [1, N, 1, D]
        return self._act(obs, self._keys.next()).flatten().tolist()


def load_policy(
    path: StrPath,
    *,
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
    mode: str = "greedy",
) -> Policy:
    """Load the latest policy of the first run in a folder that matches."""
    folder = RunFolder(path)
    return Policy(folder, choose_runs(folder, explore, seed, variant)[0], mode)
