"""The options that say who plays with whom, and against whom."""

import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from annotated_types import Ge, Le

from marl_baselines.config import ALGORITHMS, config_class, config_from
from marl_baselines.config.base import Config, Count, FromEnv
from marl_baselines.errors import UserError

Period = Annotated[Count | None, "schedule"]


@dataclass(frozen=True, kw_only=True)
class MatchConfig(Config):
    spans_teams: ClassVar[bool] = False  # as in its paper, one learner serves all teams

    teams: FromEnv[tuple[str, ...]] = ()
    """Each team's agents between commas, by number, name or role: `red blue`, or `0,1 2,3`. `all`
    is one team. With `none`, one learner serves all agents. By default, teams are looked for."""
    groups: FromEnv[tuple[str, ...]] = ()
    """Likewise, agents that may share weights. By default, those of one role and equal spaces."""
    opponent: str | None = None
    """Who plays every team but the first: another neural algorithm, `random`, or the policy in a
    run folder. By default, this algorithm."""
    opponent_options: FromEnv[dict[str, Any]] = field(default_factory=dict)
    """The options of an opponent that learns, where they are not its defaults."""
    opponent_steps: Period = None
    """The steps by which that opponent sets its schedules. By default, `steps`."""
    snapshots: Annotated[int, Ge(0), Le(1_000)] = 0
    """Keep so many earlier policies of each team. Each team meets them in half of its envs."""
    snapshot_interval: Period = None
    """Steps between snapshots. By default, they are spread evenly over `steps`."""

    def __post_init__(self) -> None:
        values = vars(self)
        for name in ("teams", "groups"):
            values[name] = _entries(values[name])
        if hasattr(folder := getattr(self.opponent, "path", self.opponent), "__fspath__"):
            values["opponent"] = str(Path(folder).absolute())  # type: ignore[arg-type]
        super().__post_init__()
        if self.opponent_is_saved:  # so that it is found from anywhere
            values["opponent"] = str(Path(str(self.opponent)).absolute())
        if self.snapshots and self.opponent:
            raise UserError("snapshots are for self-play, so they cannot go with an opponent")
        if self.other() is None and self.opponent_options:
            raise UserError("opponent_options needs an opponent that learns; set opponent")

    @property
    def opponent_is_saved(self) -> bool:
        name = self.opponent or "random"
        return name not in (*ALGORITHMS, "random") and not re.fullmatch(r"[\w.]+:[\w.]+", name)

    def other(self) -> "MatchConfig | None":
        """Return the config of an opponent that learns."""
        if self.opponent in (None, "random") or self.opponent_is_saved:
            return None
        if not issubclass(config_class(str(self.opponent)), MatchConfig):
            raise UserError(
                f"{self.opponent} keeps tables, and cannot learn beside {self.algorithm}; train it "
                "first, and name its run folder as the opponent"
            )
        if taken := sorted(self.opponent_options.keys() & _OF_THE_JOB):
            raise UserError(f"{taken[0]} holds for both sides, so it is no option of the opponent")
        job = {x: getattr(self, x) for x in ("env", "env_options", "preset", "envs")}
        job["steps"] = self.opponent_steps or self.steps
        other: Any = config_from(str(self.opponent), job | self.opponent_options)
        if len(other.explore) > 1:
            raise UserError(f"an opponent has one strategy, got {' '.join(other.explore)}")
        return other  # type: ignore[no-any-return]

    def against(self, other: Config) -> Self:
        """Spell out the options of an opponent that learns, so that none can change later."""
        options, derived = other.options(), {*_OF_THE_JOB, *other.schedules()}
        kept = {name: x for name, x in options.items() if name not in derived and x is not None}
        return replace(self, opponent_options=self.opponent_options | kept)

    def scheduled(self) -> Self:
        config = super().scheduled()
        if self.snapshots and not self.snapshot_interval:
            config = replace(config, snapshot_interval=max(1, self.steps // self.snapshots))
        if self.other() and not self.opponent_steps:
            config = replace(config, opponent_steps=self.steps)
        return config


_OF_THE_JOB = {option.name for option in fields(MatchConfig)} - {"explore"} | {
    "compile",
    "precision",
}


def _entries(given: Any) -> Any:
    """Also take one text, and lists of agents in place of texts."""
    given = given.split() if isinstance(given, str) else given
    if not isinstance(given, list | tuple):
        return given
    return [",".join(map(str, x)) if isinstance(x, list | tuple) else str(x) for x in given]
