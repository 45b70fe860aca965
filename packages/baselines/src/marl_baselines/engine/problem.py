"""An algorithm on an environment: checked against each other, before anything runs."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from marl_baselines.config import Config
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.needs import Needs, crowd_learner
from marl_baselines.engine.protocol import learner_of
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.codec import ALIVE
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.task import Task
from marl_baselines.envs.trial import Trial, tried
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run


@dataclass(frozen=True)
class Problem:
    task: Task
    layout: Layout
    needs: Needs

    @classmethod
    def of(cls, config: Config, trial: Trial | None = None) -> "Problem":
        """With a `trial` of the config's environment, that is not made again."""
        trial = trial or tried(find_task(config.env, config.env_options))
        task, layout = trial.task, trial.layout
        _check_kinds(config, task, layout)
        return cls(
            task, layout, learner_of(config).needs(config.fitted(layout.is_one_team), task, layout)
        )

    def stack(self, runs: Sequence[Run], backend: Backend) -> Stack:
        configs = {id(run.config): run.config for run in runs}  # many runs share one
        fitted = {
            key: config.fitted(self.layout.is_one_team).scheduled()
            for key, config in configs.items()
        }
        runs = [replace(run, config=fitted[id(run.config)]) for run in runs]
        given = runs[0].config.classes()
        return Stack(runs=tuple(runs), given=given, backend=backend, **vars(self))


def _check_kinds(config: Config, task: Task, layout: Layout) -> None:
    if layout.continuous and not config.takes_continuous:
        raise UserError(
            f"{config.algorithm} needs Discrete actions, and those of {task.name} are "
            "continuous; try maddpg or bicnet"
        )
    if layout.crowd and not config.takes_crowds:
        with closing(task.single().env) as env:
            if ALIVE in env.reset(seed=0)[1]:
                raise UserError(
                    f"{task.name} is a crowd in which only some act, and {config.algorithm} would "
                    f"learn from all; use {crowd_learner(layout)}"
                )
