"""A stack of runs in which each team has a learner of its own, or is played by an opponent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_baselines.config.match import MatchConfig
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.learner import NeuralLearner
from marl_baselines.engine.match import Match, Seat
from marl_baselines.engine.opponents import (
    Follower,
    SavedPolicy,
    Snapshots,
    random_mode,
    saved_opponent,
)
from marl_baselines.engine.protocol import Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Side, Stack
from marl_baselines.engine.view import View
from marl_baselines.experiment import Run
from marl_baselines.seeding import derive


class TeamsLearner:
    needs = staticmethod(NeuralLearner.needs)

    def __init__(self, stack: Stack) -> None:
        self.stack, self.config = stack, stack.config_as(MatchConfig)
        self.learners = [NeuralLearner(_stack_of(stack, *team)) for team in enumerate(stack.sides)]
        self.step = self.learners[0].step
        for learner in self.learners:
            learner.step = self.step
        learning = {agent for side in stack.sides for agent in side.agents}
        self.others = [agent for agent in range(stack.layout.agents) if agent not in learning]
        self.saved = saved_opponent(stack) if self.config.opponent_is_saved else None

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        named: dict[str, Any] = {f"team_{at}": x for at, x in enumerate(self.learners)}
        for prefix, learner in (named | {"opponent": self.saved} if self.saved else named).items():
            yield from ((f"{prefix}.{name}", tensor) for name, tensor in learner.snapshot(run))

    def failed(self) -> list[bool]:
        return list(map(any, zip(*(x.failed() for x in self.learners), strict=True)))

    def modes(self) -> list[Mode]:
        """They are the first team's. Another team that lacks one plays in its own first."""
        return [self._mode(mode.name) for mode in self.learners[0].modes()]

    def _mode(self, name: str) -> Mode:
        own = [{x.name: x for x in learner.modes()} for learner in self.learners]
        modes = [found.get(name) or next(iter(found.values())) for found in own]
        opponent = [self._opponent()] if self.others else []

        def act(rows: Tensor, rng: RunRng) -> Tensor:
            actions: dict[int, Tensor] = {}
            for mode in opponent:
                actions |= enumerate(mode.act(rows, rng).unbind(1))
            for side, mode in zip(self.stack.sides, modes, strict=True):
                theirs = torch.stack([rows[:, agent] for agent in side.agents], dim=1)
                actions |= zip(side.agents, mode.act(theirs, rng).unbind(1), strict=True)
            return torch.stack([actions[agent] for agent in sorted(actions)], dim=1)

        def hidden() -> list[Tensor]:
            return [hidden_state for mode in modes + opponent for hidden_state in mode.hidden()]

        return Mode(name, modes[0].runs, act, hidden, all(mode.alone for mode in modes + opponent))

    def _opponent(self) -> Mode:
        stack = self.stack
        return self.saved.modes()[0] if self.saved else random_mode(stack.layout, len(stack.runs))

    def collector(self) -> Collector:
        """With snapshots, each team has half of its environments to itself, and shares the rest."""
        stack, seats = self.stack, []
        private = self.config.envs // 2 * bool(self.config.snapshots)
        owners = np.repeat(
            [-1, *range(len(stack.sides))],
            [self.config.envs - private] + [private] * len(stack.sides),
        )
        for team, (side, learner) in enumerate(zip(stack.sides, self.learners, strict=True)):
            is_live, agents = np.isin(owners, [-1, team]), np.array(side.agents)
            envs = np.flatnonzero(is_live) if private else None
            seats.append(
                Seat(
                    f"team_{team}",
                    learner.loop(),
                    View(learner.stack, envs, agents),
                    (envs, agents),
                )
            )
            if private:
                envs = np.flatnonzero(~is_live)
                player, view = Snapshots(learner, len(envs)), View(None, envs, agents)
                seats.append(Seat(f"snapshots_{team}", player, view, (envs, agents)))
        if self.others:
            opponent = Follower(stack, self._opponent(), self.config.envs, self.others)
            opponent = SavedPolicy(self.saved, stack, self.others) if self.saved else opponent
            seats.append(Seat("opponent", opponent, View(None), (None, np.array(self.others))))
        return Match(stack, seats, len(owners))


def _stack_of(stack: Stack, team: int, side: Side) -> Stack:
    """Return a team's own stack. Its seeds are its own, or the teams would draw alike."""

    def theirs(run: Run) -> Run:
        config: Any = run.config
        run = replace(run, seed=derive(run.seed, f"team {team}")[0])
        if team and (other := config.other()):
            other = replace(other.scheduled(), steps=config.steps)
            return replace(run, config=other, explore=other.explore[0])
        return run

    runs = tuple(map(theirs, stack.runs))
    return replace(stack, runs=runs, layout=side.layout, needs=side.needs, sides=())
