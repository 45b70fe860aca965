"""A trained team in the user's own loop."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.batch import leaves
from marl_baselines.engine import phases
from marl_baselines.engine.learner import NeuralLearner
from marl_baselines.engine.loading import restored
from marl_baselines.engine.teams import TeamsLearner
from marl_baselines.envs.adapters import Rows
from marl_baselines.envs.codec import ALIVE, MASK, mask_in
from marl_baselines.envs.layout import WAITING
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.networks import Target
from marl_baselines.policies.batched import in_env_units, rows_of
from marl_baselines.policies.choosing import choose_runs
from marl_baselines.runs.folder import RunFolder, StrPath


class Policy(nn.Module):
    """A trained team, with its observation scaling and without any training state.

    Call it with one environment's observations as that gives them, or with a batch of tensors, or
    use each of `actors` alone. `algorithm` holds the networks.
    """

    def __init__(self, folder: RunFolder, run: Run, mode: str | None) -> None:
        super().__init__()
        learner = restored(folder, [run], playing=False)
        modes = {found.name: found for found in learner.modes()}
        mode = mode or next(iter(modes))
        if mode not in modes:
            raise unknown(f"mode of {run.explore}:", mode, modes)
        if learner.failed()[0]:
            raise UserError(f"the run {run.name} in {folder.path} failed: its loss was NaN")
        stack = learner.stack
        self.run, self.mode, self.task, self.layout = run, mode, stack.task, stack.layout
        self._mode, self._codec, self._keys = modes[mode], stack.task.codec(), stack.keys("policy")
        self._choosing = stack.program(self._choose, self._codec.blank(), compiled=False)
        self._teams = _teams_of(learner)
        self.algorithms = nn.ModuleList(own.algorithm for own, _ in self._teams)
        """Each team's networks. Where one learner serves all agents, there is one entry."""
        self._scalings = nn.ModuleList(own.scaling for own, _ in self._teams)
        self.hidden_size = max((own.algorithm.hidden_size for own, _ in self._teams), default=0)
        """The width H of a recurrent policy's hidden state."""
        for own, _ in self._teams:
            own.algorithm.step = own.step[0]
            _drop_training_state(own.algorithm)
        self.eval()

    @property
    def algorithm(self) -> Algorithm | None:
        """The networks of the first team, if they are no tables."""
        return next(iter(self.algorithms), None)  # type: ignore[return-value]

    @property
    def actors(self) -> dict[Any, Callable[..., Any]]:
        """Each agent's `actor(obs, action_mask=None)`, by index or name. It sees no other."""
        if not self._mode.alone or self._codec.layout.crowd:
            raise UserError(
                f"in the {self.mode} mode these agents act together or remember; call the policy"
            )
        return {name: partial(self._act_alone, at) for at, name in enumerate(self._codec.names)}

    def reset(self) -> None:
        """Call this before each episode: some policies remember."""
        self._mode.reset()

    def forward(
        self,
        obs: Any,
        info: Mapping[Any, Any] | None = None,
        terminated: Any = False,
        truncated: Any = False,
        *,
        action_mask: Tensor | None = None,
        active: Tensor | None = None,
        hidden_state: Tensor | None = None,
    ) -> Any:
        """Map a tuple to a list of actions, a dict to a dict, or tensors [B, N, ...] to [B, N].

        For one environment, `info` may hold action masks. Where agents can leave, pass the last
        step's flags too. Those whom they mark are absent for the others, as in training, and a dict
        has no action for them.

        A batch may have an `action_mask` [B, N, A] and `active` flags [B, N]. A recurrent policy
        then also takes a `hidden_state` [B, N, H], zeros at an episode's start, and returns the
        actions and the next one. Its random numbers are torch's.
        """
        space = self.layout.observation_space
        if isinstance(obs, np.ndarray) and obs.ndim == 2 + len(
            getattr(space, "shape", None) or [0]
        ):
            return self(torch.tensor(obs), action_mask=action_mask, active=active).numpy()
        if leaves(obs):
            device = leaves(obs)[0].device
            with nullcontext() if device.type == "cpu" else device:
                return self._batch(rows_of(self._codec, obs, action_mask, active), hidden_state)
        return self._one(obs, info, terminated, truncated)

    def _batch(self, rows: Tensor, hidden_state: Tensor | None) -> Any:
        rows = _by_agent(rows)
        if sum(len(agents) for _, agents in self._teams) < self.layout.agents:
            action = self._mode.act(rows, self._keys.next())[0]  # tables, or with an opponent
            return in_env_units(self._codec, action.transpose(0, 1))
        if self.hidden_size and hidden_state is None:
            raise UserError(
                "this policy is recurrent, so a batch needs hidden_state=, which is "
                f"torch.zeros(B, {self.layout.agents}, {self.hidden_size}) at an episode's start"
            )
        before = rows[..., :0] if hidden_state is None else _by_agent(hidden_state)
        by_agent: dict[int, Any] = {}
        for own, agents in self._teams:
            algorithm, size = own.algorithm, own.algorithm.hidden_size
            theirs, state = (torch.stack([x[:, at] for at in agents], 1) for x in (rows, before))
            seen = own.observer.observation(theirs, (state == 0).all(-1), state[..., :size])
            mode = self.mode if self.mode in algorithm.modes() else next(iter(algorithm.modes()))
            with torch.no_grad():
                action, after = phases.act_in(mode)(algorithm, seen.map(lambda x: x[0]))
            after = nn.functional.pad(after, (0, self.hidden_size - size))
            by_agent |= zip(agents, zip(action, after, strict=True), strict=True)
        action, after = (
            torch.stack(x, 1) for x in zip(*map(by_agent.get, sorted(by_agent)), strict=True)
        )
        action = in_env_units(self._codec, action)
        return action if hidden_state is None else (action, after)

    def _one(
        self, obs: Any, info: Mapping[Any, Any] | None, terminated: Any, truncated: Any
    ) -> Any:
        if (layout := self._codec.layout).crowd:
            if np.size(obs) != layout.agents * layout.obs_size:
                raise UserError(
                    f"expected observations of {layout.agents} agents, got {np.shape(obs)}"
                )
            return np.array(self.choose(np.array(obs).reshape(layout.agents, -1)))
        info, names, rows = info or {}, self._codec.names, self._codec.blank()
        if isinstance(obs, Mapping):
            if strangers := obs.keys() - set(names):
                raise unknown("agent in {agent: obs}:", str(strangers.pop()), map(str, names))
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
            if not layout.masked or (infos[key].get(ALIVE, True) and key not in dead):
                self._fill(rows, agent, obs[key], masks[key])
            if layout.masked and key in cut:
                rows[agent, -1] = 0
        if layout.turns:  # those who are not named wait, and keep their hidden states
            rows[[at for at in range(len(names)) if at not in agents.values()], -1] = WAITING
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
        if mask is not None and not self._codec.layout.masked and self.task.is_native():
            raise UserError("this policy was trained without action masks, and cannot heed one")
        self._codec.fill(rows, agent, obs, mask)

    def choose(self, rows: Rows) -> Sequence[int]:
        if self.layout.crowd:  # too large to copy
            return self._choose(torch.from_numpy(rows)).tolist()
        self._choosing.inputs[0][:] = rows
        self._choosing.start()
        return self._choosing.result().tolist()  # type: ignore[no-any-return]

    def _choose(self, rows: Tensor) -> Tensor:
        return self._mode.act(rows[None, :, None], self._keys.next())[0, :, 0]


def _teams_of(learner: Any) -> list[tuple[NeuralLearner, list[int]]]:
    """Return each learner of networks with its agents."""
    if isinstance(learner, TeamsLearner):
        return [
            (x, side.agents) for x, side in zip(learner.learners, learner.stack.sides, strict=True)
        ]
    agents = list(range(learner.stack.layout.agents))
    return [(learner, agents)] if isinstance(learner, NeuralLearner) else []


def _by_agent(x: Tensor) -> Tensor:
    """Map [B, N, F] to [1, N, B, F]. A mere view would tie an exported policy to one batch size."""
    return torch.stack(x.unbind(1))[None]


def _drop_training_state(algorithm: Algorithm) -> None:
    del algorithm.optimizer
    for module in list(algorithm.requires_grad_(False).modules()):
        for name, child in list(module.named_children()):
            if isinstance(child, Target):
                setattr(module, name, None)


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
