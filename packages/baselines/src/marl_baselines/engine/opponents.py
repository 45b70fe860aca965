"""Players that do not learn: by chance, by a saved policy, or by a team's earlier policies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.config.match import MatchConfig
from marl_baselines.engine.learner import NeuralLearner
from marl_baselines.engine.loading import restored
from marl_baselines.engine.protocol import Learner, Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.engine.view import Step
from marl_baselines.envs.layout import Layout
from marl_baselines.errors import UserError
from marl_baselines.runs.folder import RunFolder
from marl_baselines.seeding import derive

ROUNDS_PER_DRAW = 32  # steps of the vector env, for which one snapshot plays


def random_mode(layout: Layout, runs: int) -> Mode:
    def act(rows: Tensor, rng: RunRng) -> Tensor:
        lots = rng.uniform((*rows.shape[1:3], layout.actions))
        lots = lots * rows[..., layout.legal] if layout.masked else lots
        return lots.argmax(-1) if layout.discrete else 2 * lots - 1

    return Mode("random", slice(0, runs), act)


def saved_opponent(stack: Stack) -> Learner:
    """Load a policy of the opponent's folder for each run. Seed s meets seed s, if it is there."""
    folder = RunFolder(path := str(stack.config_as(MatchConfig).opponent))
    if not folder.config_file.exists():
        raise UserError(
            f"the opponent {path} is no run folder, and no algorithm; `marl list` names those"
        )
    first, *_ = runs = folder.experiment().runs
    alike = [run for run in runs if run.key[:2] == first.key[:2]]
    if first.config.tabular and stack.backend.device != "cpu":
        raise UserError(f"the opponent {path} has tables, which play on the CPU; set device to cpu")
    chosen = [alike[(seed - first.seed) % len(alike)] for seed in stack.seeds]
    learner = restored(folder, chosen, playing=False, device=stack.backend.device)
    ours = stack.layout
    then, now = (
        f"{x.agents} agents with {x.obs_size} observed numbers and flags, and {x.actions} actions"
        for x in (learner.stack.layout, ours)
    )
    if then != now or learner.stack.layout.choices != ours.choices:
        raise UserError(
            f"the opponent {path} was trained on another game, of {then}; this one has {now}"
        )
    taught = {agent for side in learner.stack.sides for agent in side.agents}
    if taught and not learner.stack.config_as(MatchConfig).opponent_is_saved:
        for agent in sorted(set(range(ours.agents)) - taught - set(stack.sides[0].agents)):
            raise UserError(
                f"in the opponent {path}, the agent {ours.names[agent]!r} played at random; order "
                "teams so that it is among the first, or name another folder"
            )
    if any(learner.failed()):
        raise UserError(f"a run of the opponent {path} failed: its loss was NaN")
    return learner


class Follower:
    """Acts in training by a mode, which gets the rows that its view shows."""

    def __init__(self, stack: Stack, mode: Mode, envs: int, agents: Any = slice(None)) -> None:
        """`agents` selects those of the mode's actions that are played."""
        self.mode, self.agents, self.keys = mode, agents, stack.keys("following")
        shape = len(stack.runs), envs, stack.layout.agents
        self.action = stack.layout.no_actions(shape)
        rows = np.zeros((*shape, stack.layout.obs_size), np.float32)
        self._acting = stack.program(self._act, rows, np.zeros(shape[:2], np.bool_), compiled=False)

    def _act(self, rows: Tensor, ended: Tensor) -> Tensor:
        for hidden_state in self.mode.hidden():
            hidden_state.mul_(~ended[:, None, :, None])
        return self.mode.act(rows.transpose(1, 2), self.keys.next()).transpose(1, 2).contiguous()

    def observe(self, step: Step) -> None:
        rows, ended = self._acting.inputs
        rows[:], ended[:] = step.rows, step.terminated | step.truncated
        self._acting.start()
        self.action[:] = self._acting.result()

    def start(self, first: Step) -> None:
        Follower.observe(self, first)

    def act(self) -> NDArray[Any]:
        return self.action[:, :, self.agents]

    def metrics(self) -> list[dict[str, float]]:
        return []

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from {"keys": self.keys.keys, "action": torch.from_numpy(self.action)}.items()
        yield from ((f"hidden_state.{at}", x) for at, x in enumerate(self.mode.hidden()))

    def resume(self, step: int) -> None:
        """All its state is in `tensors()`."""


class SavedPolicy(Follower):
    """Checkpoints hold its weights, so that a later change to their folder changes nothing."""

    def __init__(self, learner: Learner, stack: Stack, agents: list[int]) -> None:
        super().__init__(learner.stack, learner.modes()[0], stack.config.envs, agents)
        self.learner, self.keys = learner, stack.keys("following")

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from super().tensors()
        yield from _weights(self.learner)


class Snapshots(Follower):
    """Plays a team by one of its earlier policies, drawn evenly from those that are kept."""

    def __init__(self, learner: NeuralLearner, envs: int) -> None:
        self.stack, self.config = learner.stack, learner.stack.config_as(MatchConfig)
        self.learner, self.ghost, self.step = learner, NeuralLearner(learner.stack), 0
        super().__init__(learner.stack, self.ghost.modes()[0], envs)
        count = self.config.snapshots
        self.pool = {name: x.expand(count, *x.shape).clone() for name, x in _weights(learner)}

    def observe(self, step: Step) -> None:
        config, interval = self.config, self.config.snapshot_interval or 1
        before, self.step = self.step, self.step + config.envs
        if (newest := self.step // interval) > before // interval:
            for name, tensor in _weights(self.learner):
                self.pool[name][newest % config.snapshots] = tensor
        if self.step // config.envs % ROUNDS_PER_DRAW == 0:
            self.ghost.step.fill_(self.step)
            for run, seed in enumerate(self.stack.seeds):
                drawn = derive(seed, f"snapshot at {self.step}")[0] % min(
                    newest + 1, config.snapshots
                )
                for name, tensor in self.ghost.snapshot(run):
                    tensor.copy_(self.pool[f"{run}.{name}"][drawn])
        super().observe(step)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from super().tensors()
        yield from (("step", self.ghost.step), *_weights(self.ghost))
        yield from ((f"pool.{name}", tensor) for name, tensor in self.pool.items())

    def resume(self, step: int) -> None:
        self.step = step


def _weights(learner: Learner | NeuralLearner) -> Iterator[tuple[str, Tensor]]:
    for run in range(len(learner.stack.runs)):
        yield from ((f"{run}.{name}", tensor) for name, tensor in learner.snapshot(run))
