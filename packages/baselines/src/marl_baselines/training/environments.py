"""A job's environments: each is tried once, and checked against its runs and its run folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marl_baselines.config import Config
from marl_baselines.config.presets import preset_options
from marl_baselines.engine.problem import Problem
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.survey import RIVALRY_STEPS, Rivalry, check_episodes_end, rivalry
from marl_baselines.envs.trial import STEPS, Trial, tried
from marl_baselines.errors import UserError
from marl_baselines.experiment import env_key
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import TYPES


def check_unchanged(trial: Trial, record: Mapping[str, Any], folder: RunFolder) -> None:
    if how := trial.change_since(record):
        raise UserError(
            f"{trial.task.name} is not the environment that {folder.path} was trained on: it "
            f"{how}. If that is meant, record it by `marl resume --accept-env`"
        )


@dataclass
class Environments:
    folder: RunFolder
    earlier: Mapping[str, Mapping[str, Any]]  # what the folder has recorded, by `env_key`
    accepting: bool = False  # that they have changed since
    notes: list[str] = field(default_factory=list)  # what the user should know
    _trials: dict[str, Trial] = field(default_factory=dict)
    _rivalries: dict[tuple[str, bool], Rivalry | None] = field(default_factory=dict)
    _ending: set[str] = field(default_factory=set)

    def trial(self, config: Config) -> Trial:
        if (key := env_key(config.env, config.env_options)) not in self._trials:
            record = self.earlier.get(key)
            self._trials[key] = trial = tried(find_task(config.env, config.env_options), record)
            check_unchanged(trial, {} if self.accepting else record or {}, self.folder)
            if taken := set(trial.layout.reports) & TYPES.keys():
                raise UserError(
                    f"{config.env} reports {min(taken)!r}, which is a column of ours; rename it"
                )
            self.notes += trial.notes
        return self._trials[key]

    def problem(self, config: Config) -> Problem:
        return Problem.of(config, self.trial(config))

    def fitted(self, config: Config) -> Config:
        return config.fitted(self.trial(config).layout.is_one_team)

    def check_new(self, config: Config, given: Mapping[str, Any]) -> None:
        """Refuse what a new run could not learn rightly. Stored runs keep their settings."""
        key, trial = env_key(config.env, config.env_options), self.trial(config)
        task, layout = trial.task, trial.layout
        if config.eval_length is None and key not in self._ending:
            check_episodes_end(task, layout)
            self._ending.add(key)
        if not config.cooperative and getattr(self.fitted(config), "reward", "own") != "team":
            return
        is_tuned = "reward" in preset_options(config.preset, config.algorithm)
        is_asked = is_tuned or given.get("reward") == "team"
        if (key, is_tuned) not in self._rivalries:
            self._rivalries[key, is_tuned] = rivalry(
                task, layout, STEPS if is_tuned else RIVALRY_STEPS
            )
        if (found := self._rivalries[key, is_tuned]) and (found.certain or not is_asked):
            how = "declare teams in its metadata" if config.cooperative else "set reward to team"
            unless = "" if found.certain else f". If they are one team after all, {how}"
            raise UserError(
                f"the agents of {task.name} are rivals, as {found.reason}, and {config.algorithm} "
                f"would train each for the good of all; use iql, ippo or mappo with reward "
                f"own, or maddpg{unless}"
            )

    def records(self) -> dict[str, Any]:
        return {key: trial.record() for key, trial in self._trials.items()}
