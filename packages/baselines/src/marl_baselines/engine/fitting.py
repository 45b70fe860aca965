"""Fitting a config and an environment to each other: teams, groups, turns and the global state."""

from dataclasses import replace
from typing import Any, TypeVar

from marl_baselines.config import ALGORITHMS, Config, config_class
from marl_baselines.config.match import MatchConfig
from marl_baselines.config.neural import CentralConfig, TeamConfig
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.roles import parsed, role_of
from marl_baselines.envs.trial import LARGEST_USUAL_STATE, Trial
from marl_baselines.errors import UserError

C = TypeVar("C", bound=Config)
NO_TEAMS = ("none",)


def with_roles(config: Config, layout: Layout) -> Layout:
    """Give a layout the teams and the groups that a config asks for."""
    if not isinstance(config, MatchConfig):
        return layout
    has_rivals, is_named = config.opponent or config.snapshots, config.teams not in ((), NO_TEAMS)
    if layout.crowd and (has_rivals or is_named):
        raise UserError("a crowd's agents are all alike, so it has no teams and no opponent")
    teams = parsed("teams", config.teams, layout.names) if is_named else layout.teams
    if has_rivals and len(set(teams)) < 2:
        if is_named or layout.agents < 2 or (config.snapshots and layout.agents > 2):
            raise UserError("an opponent or snapshots need two teams or more; name them by teams")
        teams = (0,) + (1,) * (layout.agents - 1)
    groups = parsed("groups", config.groups, layout.names) if config.groups else layout.groups
    return replace(layout, teams=teams, groups=groups)


def is_split(config: Config, layout: Layout) -> bool:
    """Say whether each team has a learner of its own, or an opponent."""
    if not isinstance(config, MatchConfig) or layout.crowd:
        return False
    learns_apart = (
        len(set(layout.teams)) > 1 and config.teams != NO_TEAMS and not config.spans_teams
    )
    return bool(config.opponent or config.snapshots or learns_apart)


def fitted(config: C, trial: Trial) -> C:
    """Settle the options that follow from what the environment is like."""
    layout = with_roles(config, trial.layout)
    if isinstance(config, MatchConfig) and (other := config.other()):
        config = config.against(_fitted(other, trial, one_team=True))
    return _fitted(config, trial, layout.is_one_team or is_split(config, layout))  # type: ignore[no-any-return]


def _fitted(config: Any, trial: Trial, one_team: bool) -> Any:
    if isinstance(config, CentralConfig) and config.critic_input == "auto":
        has_state = 0 < trial.state <= LARGEST_USUAL_STATE
        config = replace(config, critic_input="state" if has_state else "observations")
    if isinstance(config, TeamConfig) and config.share is None:
        roles = [role_of(name) for name in trial.layout.names]
        if config.groups or (all(roles) and len(set(roles)) < len(roles)):
            config = replace(config, share=True)
    return config.fitted(one_team)


def uses_env_state(config: Config) -> bool:
    return isinstance(config, CentralConfig) and config.critic_input == "state"


def for_learner(config: Config, trial: Trial, layout: Layout) -> Layout:
    """Add the global state to the layout of a learner's agents, and check that it can play them."""
    name = trial.task.name
    if layout.action_kind not in config.takes_actions:
        able = [x for x in ALGORITHMS if layout.action_kind in config_class(x).takes_actions]
        raise UserError(
            f"{config.algorithm} needs {' or '.join(config.takes_actions)} actions, and those of "
            f"{name} are {layout.action_kind}; use {_either(able)}"
        )
    if layout.turns and not config.takes_turns:
        able = [x for x in ALGORITHMS if config_class(x).takes_turns]
        raise UserError(
            f"the agents of {name} take turns, and {config.algorithm} needs all to act at once; "
            f"use {_either(able)}"
        )
    if uses_env_state(config):
        if not trial.state:
            raise UserError(
                f"{name} has no state() of one size and finite numbers; set critic_input to "
                "observations"
            )
        return replace(layout, state=trial.state)
    # The others go on while an agent waits, so their observations on its turn are kept as a state.
    keeps_others = layout.turns and isinstance(config, CentralConfig)
    return replace(layout, state=keeps_others * layout.agents * layout.obs_size)


def _either(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
