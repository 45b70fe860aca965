"""A trained team in the user's own loop."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch

from marl_baselines.envs.adapters import Rows
from marl_baselines.envs.codec import ALIVE, MASK, mask_in
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.policies.loading import choose_runs, restored
from marl_baselines.runs.folder import RunFolder, StrPath


class Policy:
    """Call it with all observations, as the env gives them, or use each of `actors` alone."""

    def __init__(self, folder: RunFolder, run: Run, mode: str | None) -> None:
        learner = restored(folder, [run], playing=False)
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

    def __call__(
        self,
        obs: Any,
        info: Mapping[Any, Any] | None = None,
        terminated: Any = False,
        truncated: Any = False,
    ) -> Any:
        """Map a tuple to a list of actions, or a dict to a dict. `info` may hold action masks.

        Where agents can leave, pass the last step's flags too. Those whom they mark are absent for
        the others, as in training, and a dict has no action for them.
        """
        if (team := self._codec.team).crowd:
            if np.size(obs) != team.agents * team.obs_size:
                raise UserError(
                    f"expected observations of {team.agents} agents, got {np.shape(obs)}"
                )
            return np.array(self.choose(np.array(obs).reshape(team.agents, -1)))
        info, names, rows = info or {}, self._codec.names, self._codec.blank()
        if isinstance(obs, Mapping):
            if strangers := obs.keys() - set(names):
                raise unknown("agent", str(strangers.pop()), map(str, names))
            agents = {name: names.index(name) for name in obs}
            infos = {name: info.get(name) or {} for name in obs}
        elif len(obs) == len(names):
            agents = dict(enumerate(range(len(names))))
            infos = {at: {x: info[x][at] for x in (MASK, ALIVE) if x in info} for at in agents}
        else:
            raise UserError(f"expected observations of {len(names)} agents, got {len(obs)}")
        masks = {key: mask_in(obs[key], infos[key].get(MASK)) for key in agents}
        dead, cut = (_marked(flags, list(agents)) for flags in (terminated, truncated))
        for key, agent in agents.items():
            if not team.masked or (infos[key].get(ALIVE, True) and key not in dead):
                self._fill(rows, agent, obs[key], masks[key])
            if team.masked and key in cut:
                rows[agent, -1] = 0
        chosen = self.choose(rows)
        actions = {x: self._codec.action(at, chosen[at], masks[x]) for x, at in agents.items()}
        if isinstance(obs, Mapping):
            return {name: action for name, action in actions.items() if name not in dead | cut}
        return list(actions.values())

    def _act_alone(self, agent: int, obs: Any, action_mask: Any = None) -> Any:
        rows, mask = self._codec.blank(), mask_in(obs, action_mask)
        self._fill(rows, agent, obs, mask)
        return self._codec.action(agent, self.choose(rows)[agent], mask)

    def _fill(self, rows: Rows, agent: int, obs: Any, mask: Any) -> None:
        if mask is not None and not self._codec.team.masked and self.task.is_native():
            raise UserError("this policy was trained without action masks, and cannot heed one")
        self._codec.fill(rows, agent, obs, mask)

    def choose(self, rows: Rows) -> Sequence[int]:
        obs = self._scaling(torch.from_numpy(rows)[None, None]).transpose(1, 2)  # [1, N, 1, D]
        return self._mode.act(obs, self._keys.next())[0, :, 0].tolist()


def _marked(flags: Any, agents: list[Any]) -> set[Any]:
    """Return the agents whose flag is set, in a dict, in a sequence, or as one for all."""
    if isinstance(flags, Mapping):
        return {agent for agent in agents if flags.get(agent)}
    return set(compress(agents, np.broadcast_to(flags, len(agents))))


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
