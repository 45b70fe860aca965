"""A job's environments: each is tried once, and checked against its runs and its run folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from marl_baselines.config import Config
from marl_baselines.config.match import MatchConfig
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.fitting import NO_TEAMS, fitted, is_split, with_roles
from marl_baselines.engine.loading import check_unchanged
from marl_baselines.engine.opponents import saved_opponent
from marl_baselines.engine.problem import Problem
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.roles import as_option, role_of
from marl_baselines.envs.survey import RIVALRY_STEPS, Rivalry, episode_length, rivalry
from marl_baselines.envs.trial import STEPS, Trial, tried
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run, env_key
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import TYPES

# Of a job's steps, for the last evaluation, and for all the others. With two modes that is 8%.
EVALUATED_FRACTION = 0.02
FEWEST_EPISODES, FEWEST_FINAL_EPISODES = 1, 10


@dataclass
class Environments:
    folder: RunFolder
    earlier: Mapping[str, Mapping[str, Any]]  # what the folder has recorded, by `env_key`
    accepting: bool = False  # that they have changed since
    notes: list[str] = field(default_factory=list)  # what the user should know
    _trials: dict[str, Trial] = field(default_factory=dict)
    _rivalries: dict[tuple[str, bool], Rivalry | None] = field(default_factory=dict)
    _lengths: dict[tuple[str, int | None], int] = field(default_factory=dict)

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
        return Problem.of(self._with_teams(config), self.trial(config))

    def fitted(self, config: Config) -> Config:
        return fitted(self._with_teams(self._sized(config)), self.trial(config))

    def _sized(self, config: Config) -> Config:
        """Lower the default numbers of episodes, where environments are slow to step."""
        trial, sizes = self.trial(config), dict[str, Any]()
        is_fast = trial.task.is_native() and not trial.task.has_one_seed
        if is_fast or config.is_tuned or {"eval_episodes", "final_episodes"} <= {*config.given}:
            return config
        episodes = EVALUATED_FRACTION * config.steps / self._episode_length(config)
        each = episodes / len(list(config.evaluation_steps()))
        each = min(config.eval_episodes, max(FEWEST_EPISODES, int(each)))
        sizes["eval_episodes"] = each = (
            config.eval_episodes if "eval_episodes" in config.given else each
        )
        if "final_episodes" not in config.given:  # it plays whole rounds of `each`
            final = max(FEWEST_FINAL_EPISODES, int(episodes) // each * each)
            sizes["final_episodes"] = min(config.final_episodes, final)
        return replace(config, **sizes)

    def _episode_length(self, config: Config) -> int:
        key, trial = (
            (env_key(config.env, config.env_options), config.eval_length),
            self.trial(config),
        )
        if key not in self._lengths:
            self._lengths[key] = episode_length(trial.task, trial.layout, config.eval_length)
        return self._lengths[key]

    def _with_teams(self, config: Config) -> Config:
        """Look for teams where names or a pair suggest some, and the environment declares none."""
        layout = self.trial(config).layout
        is_open = isinstance(config, MatchConfig) and not (config.teams or layout.teams)
        may_have = layout.agents == 2 or len(set(map(role_of, layout.names))) > 1
        if not (is_open and may_have) or layout.is_one_team or layout.crowd:
            return config
        found = self._rivalry(config)
        if found and not found.certain and self._asks_for_one_team(config):
            found = None
        teams = as_option(found.teams) if found and found.teams else NO_TEAMS
        return replace(config, teams=teams)  # type: ignore[call-arg]

    def _asks_for_one_team(self, config: Config) -> bool:
        return getattr(config, "reward", "") == "team" and not getattr(config, "opponent", None)

    def _rivalry(self, config: Config) -> Rivalry | None:
        is_tuned = config.is_tuned
        key, trial = (env_key(config.env, config.env_options), is_tuned), self.trial(config)
        if key not in self._rivalries:
            steps = STEPS if is_tuned else RIVALRY_STEPS
            self._rivalries[key] = rivalry(trial.task, trial.layout, steps)
        return self._rivalries[key]

    def check_new(self, config: Config) -> None:
        """Refuse what a new run could not learn rightly. Stored runs keep their settings."""
        if config.eval_length is None:
            self._episode_length(config)
        settled, trial = self.fitted(config), self.trial(config)
        layout = with_roles(settled, trial.layout)
        if isinstance(config, MatchConfig) and config.opponent_is_saved:
            saved_opponent(
                self.problem(config).stack([Run(settled, config.explore[0], 0)], Backend())
            )
        if is_split(settled, layout) or layout.is_one_team:
            return
        if not config.cooperative and getattr(settled, "reward", "own") != "team":
            return
        found = self._rivalry(config)
        if found and (found.certain or not self._asks_for_one_team(config)):
            unless = "" if found.certain else ", or by `all` if they are one team after all"
            raise UserError(
                f"the agents of {trial.task.name} are rivals, as {found.reason}, and "
                f"{config.algorithm} would train each for the good of all; name their sides by "
                f"teams{unless}, or use iql, ippo or mappo with reward own"
            )

    def records(self) -> dict[str, Any]:
        return {key: trial.record() for key, trial in self._trials.items()}
