"""A trained team in the user's own loop."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from marl_baselines.envs.adapters import Rows
from marl_baselines.envs.codec import ALIVE, MASK
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.policies.loading import choose_runs, restored
from marl_baselines.runs.folder import RunFolder, StrPath


class Policy:
    """Call it with all observations, as the env gives them, or use each of `actors` alone."""

    def __init__(self, folder: RunFolder, run: Run, mode: str | None) -> None:
        learner = restored(folder, [run])
        modes = {found.name: found for found in learner.modes()}
        mode = mode or next(iter(modes))
        if mode not in modes:
            raise unknown(f"mode of {run.explore}:", mode, modes)
        if learner.failed()[0]:
            raise UserError(f"the run {run.name} in {folder.path} failed: its loss was NaN")
        stack = learner.stack
        self.run, self.mode, self.task, self.team = run, mode, stack.task, stack.team
        self._mode, self._scaling = modes[mode], learner.scaling
        self._codec, self._keys = stack.task.codec(), stack.keys("policy")

    @property
    def actors(self) -> dict[Any, Callable[..., Any]]:
        """Each agent's `actor(obs, action_mask=None)`, by index or name. It sees no other."""
        if not self._mode.alone or self._codec.team.crowd:
            raise UserError(
                f"in the {self.mode} mode these agents act together or remember; call the policy"
            )
        return {name: partial(self._act_alone, at) for at, name in enumerate(self._codec.names)}

    def reset(self) -> None:
        """Call this before each episode: some policies remember."""
        self._mode.reset()

    def __call__(self, obs: Any, info: Mapping[Any, Any] | None = None) -> Any:
        """Map a tuple to a list of actions, or a dict to a dict. `info` may hold action masks."""
        if (team := self._codec.team).crowd:
            if np.size(obs) != team.agents * team.obs_size:
                raise UserError(
                    f"expected observations of {team.agents} agents, got {np.shape(obs)}"
                )
            return np.array(self.choose(np.array(obs).reshape(team.agents, -1)))
        info, names, rows = info or {}, self._codec.names, self._codec.blank()
        if isinstance(obs, Mapping):
            agents = {name: names.index(name) for name in obs}
            infos = {name: info.get(name, {}) for name in obs}
        elif len(obs) == len(names):
            agents = dict(enumerate(range(len(names))))
            infos = {at: {x: info[x][at] for x in (MASK, ALIVE) if x in info} for at in agents}
        else:
            raise UserError(f"expected observations of {len(names)} agents, got {len(obs)}")
        for key, agent in agents.items():
            if infos[key].get(ALIVE, True):
                self._fill(rows, agent, obs[key], infos[key].get(MASK))
        chosen = self.choose(rows)
        actions = {key: self._codec.action(agent, chosen[agent]) for key, agent in agents.items()}
        return actions if isinstance(obs, Mapping) else list(actions.values())

    def _act_alone(self, agent: int, obs: Any, action_mask: Any = None) -> Any:
        rows = self._codec.blank()
        self._fill(rows, agent, obs, action_mask)
        return self._codec.action(agent, self.choose(rows)[agent])

    def _fill(self, rows: Rows, agent: int, obs: Any, mask: Any) -> None:
        if mask is not None and not self._codec.team.masked:
            raise UserError("this policy was trained without action masks, and cannot heed one")
        self._codec.fill(rows, agent, obs, mask)

    def choose(self, rows: Rows) -> Sequence[int]:
        obs = self._scaling(torch.from_numpy(rows))[None, :, None]  # [1, N, 1, D]
        return self._mode.act(obs, self._keys.next())[0, :, 0].tolist()


def load_policy(
    path: StrPath,
    *,
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
    mode: str | None = None,
) -> Policy:
    """Load the latest policy of the first run in a folder that matches, by default in its first
    mode, which is `sampled` for learners by policy gradient, and else `greedy`.
    """
    folder = RunFolder(path)
    return Policy(folder, choose_runs(folder, explore, seed, variant)[0], mode)
