"""A stack of runs of a neural algorithm, as the driver and saved policies see it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from marl_baselines.algorithms.off_policy import OffPolicy
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.config.neural import NeuralConfig
from marl_baselines.engine import phases
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.crowd_loop import CrowdActor, CrowdLoop
from marl_baselines.engine.match import Match, Seat
from marl_baselines.engine.observer import Observer, spec_of
from marl_baselines.engine.protocol import Mode
from marl_baselines.engine.replay_loop import ReplayLoop
from marl_baselines.engine.rng import RunKeys, RunRng
from marl_baselines.engine.rollout_loop import RolloutLoop
from marl_baselines.engine.runs import Alone, Runs, Stacked
from marl_baselines.engine.scaling import RewardScale, scaling_for, state_scaling_for
from marl_baselines.engine.stack import Stack
from marl_baselines.engine.trial import measured_needs
from marl_baselines.engine.view import View
from marl_baselines.plugins import GIVEN


class NeuralLearner:
    needs = staticmethod(measured_needs)

    def __init__(self, stack: Stack) -> None:
        GIVEN.update(stack.given)  # a worker has not seen them
        self.stack, config, count = stack, stack.config_as(NeuralConfig), len(stack.runs)
        self.kept: dict[str, Tensor] = {}  # what a checkpoint holds beside the runs' modules
        self.spec = spec_of(stack.task, stack.layout)
        self.step = torch.zeros(count, dtype=torch.int64, device=stack.device)  # of an evaluation
        self.runs = Runs(stack, self.spec)
        self.scaling = scaling_for(config, stack.layout, count, self.keep).to(stack.device)
        of_state = state_scaling_for(config, stack.layout, count, self.keep).to(stack.device)
        self.observer = Observer(self.spec, stack.layout, self.scaling, of_state)
        sums = torch.zeros(count, 2, dtype=torch.float64)
        self.reward_scale = RewardScale(
            self.keep("rewards", sums) if config.scale_rewards else None
        )
        self.algorithm: Any = self.runs.groups[0][1].module  # of the first run, for what all share

    def keep(self, name: str, tensor: Tensor) -> Tensor:
        """Return the tensor on the stack's device, and save it in every checkpoint."""
        self.kept[name] = tensor.to(self.stack.device)
        return self.kept[name]

    def keys(self, purpose: str) -> RunKeys:
        keys = self.stack.keys(purpose)
        self.keep(f"keys of {purpose}", keys.keys)
        return keys

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.kept.items()
        yield from self.runs.tensors()

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        yield "obs.centre", self.scaling.centre[run, 0]
        yield "obs.factor", self.scaling.factor[run, 0]
        yield from self.runs.snapshot(run)

    def failed(self) -> list[bool]:
        return self.runs.failed()

    def modes(self) -> list[Mode]:
        modes = []
        for runs, group in self.runs.groups:
            is_reactive = not (group.module.hidden_size or group.module.communicates)
            for name in group.module.modes():
                actor: Actor | CrowdActor = (
                    Actor(self, group, runs, phases.act_in(name))
                    if isinstance(group.module, OffPolicy | OnPolicy)
                    else CrowdActor(self, group, runs, phases.act_in(name), "evaluate")
                )
                modes.append(
                    Mode(name, runs, actor, actor.hidden, is_reactive and name != "coordinated")
                )
        return modes

    def loop(self) -> ReplayLoop | RolloutLoop:
        return (ReplayLoop if isinstance(self.algorithm, OffPolicy) else RolloutLoop)(self)

    def collector(self) -> Collector:
        if not isinstance(self.algorithm, OffPolicy | OnPolicy):
            return CrowdLoop(self)
        return Match(self.stack, [Seat("", self.loop(), View(self.stack))])


class Actor:
    """Some runs in one mode of evaluation, with the hidden states of their episodes."""

    def __init__(
        self, learner: NeuralLearner, group: Alone | Stacked, runs: slice, act: Any
    ) -> None:
        self.observer, self.group, self.runs, self.act = learner.observer, group, runs, act
        self.hidden_state, self.started = torch.empty(0), torch.empty(0)
        self.step = learner.step[runs]

    def __call__(self, rows: Tensor, rng: RunRng) -> Tensor:
        if self.hidden_state.shape[:3] != rows.shape[:3]:
            shape = *rows.shape[:3], self.group.module.hidden_size
            self.hidden_state = torch.zeros(shape, device=rows.device)
            self.started = torch.zeros(len(rows), 1, rows.shape[2], 1, device=rows.device)
        seen = self.observer.observation(
            rows, self.started[..., 0] == 0, self.hidden_state, self.runs
        )
        action, hidden_state = self.group(self.act, "evaluate", rng.keys(), self.step, seen)
        self.hidden_state.copy_(hidden_state)
        self.started.fill_(1)
        return action  # type: ignore[no-any-return]

    def hidden(self) -> list[Tensor]:
        return [self.hidden_state, self.started] if self.started.numel() else []
