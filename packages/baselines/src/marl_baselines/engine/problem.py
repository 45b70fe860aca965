"""An algorithm on an environment: checked against each other, before anything runs."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from marl_baselines.config import Config
from marl_baselines.config.schedule import changes
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.fitting import fitted, for_learner, is_split, with_roles
from marl_baselines.engine.needs import Needs, crowd_learner, joint_needs
from marl_baselines.engine.protocol import learner_of
from marl_baselines.engine.stack import Side, Stack
from marl_baselines.envs.codec import ALIVE
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.roles import members
from marl_baselines.envs.task import Task
from marl_baselines.envs.trial import Trial, tried
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run


@dataclass(frozen=True)
class Problem:
    trial: Trial
    task: Task
    layout: Layout
    needs: Needs
    sides: tuple[Side, ...] = ()  # the teams that learn, if each has a learner of its own

    @classmethod
    def of(cls, config: Any, trial: Trial | None = None) -> "Problem":
        """With a `trial` of the config's environment, that is not made again."""
        trial = trial or tried(find_task(config.env, config.env_options))
        config, task, layout = fitted(config, trial), trial.task, with_roles(config, trial.layout)
        _check_crowd(config, task, layout)
        _check_training_options(config, task, layout)
        other = config.other() if is_split(config, layout) else None
        if trial.waits and config.takes_turns and (other or config).takes_turns:
            task, layout = replace(task, turns=True), replace(layout, turns=True)
        if not is_split(config, layout):
            layout = for_learner(config, trial, layout)
            return cls(trial, task, layout, learner_of(config).needs(config, task, layout))
        sides = []
        for team, agents in enumerate(members(layout.teams)):
            if own := other if team and config.opponent else config:
                theirs = for_learner(own, trial, layout.of_team(agents))
                sides.append(Side(agents, theirs, learner_of(own).needs(own, task, theirs)))
        needs = joint_needs([side.needs for side in sides], config.explore, config.snapshots)
        return cls(trial, task, layout, needs, tuple(sides))

    def stack(self, runs: Sequence[Run], backend: Backend) -> Stack:
        configs = {id(run.config): run.config for run in runs}  # many runs share one
        settled = {key: fitted(config, self.trial).scheduled() for key, config in configs.items()}
        return Stack(
            runs=tuple(replace(run, config=settled[id(run.config)]) for run in runs),
            given=runs[0].config.classes(),
            backend=backend,
            task=self.task,
            layout=self.layout,
            needs=self.needs,
            sides=self.sides,
        )


def _check_crowd(config: Config, task: Task, layout: Layout) -> None:
    if layout.crowd and not config.takes_crowds:
        with closing(task.single().env) as env:
            if ALIVE in env.reset(seed=0)[1]:
                raise UserError(
                    f"{task.name} is a crowd in which only some act, and {config.algorithm} would "
                    f"learn from all; use {crowd_learner(layout)}"
                )


def _check_training_options(config: Config, task: Task, layout: Layout) -> None:
    """Make the environment of each stage now, so that no mistake shows only hours later."""
    for step in {0, *changes(config.schedule)}:
        if options := config.training_options_at(step):
            trained = replace(task, options={**task.options, **options}).codec().layout
            sizes = "agents", "features", "actions", "choices"
            if any(getattr(trained, x) != getattr(layout, x) for x in sizes):
                raise UserError(
                    "training_options and schedule must not change the agents, observations or "
                    f"actions, as {', '.join(options)} would at step {step:,}"
                )
