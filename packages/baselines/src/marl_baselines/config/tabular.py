"""The options of the algorithms that learn tables."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

from marl_baselines.config import ALGORITHMS, config_class
from marl_baselines.config.base import (
    Count,
    Envs,
    Episodes,
    EpsilonConfig,
    Fraction,
    FromEnv,
    PerRun,
    Positive,
    Rate,
)
from marl_baselines.errors import UserError, unknown


@dataclass(frozen=True, kw_only=True)
class TabularConfig(EpsilonConfig):
    """The module that holds a subclass is its learning rule."""

    learner = "marl_baselines.tabular.table:TabularLearner"
    strategies = ("epsilon", "central-epsilon")
    tabular = True
    joint: ClassVar[bool] = False  # it watches the other player, so there must be exactly one

    steps: Count = 100_000
    envs: Envs = 1
    eval_interval: Count = 10_000
    eval_episodes: Envs = 20
    final_episodes: Episodes = 100
    device: Literal["auto", "cpu"] = "auto"
    """Tables are always learned on the CPU."""
    epsilon_start: PerRun[Fraction] = 0.1
    opponent: str | None = None
    """Who plays every agent but the first: another tabular algorithm, or `random`. By default,
    this one. All agents explore with this algorithm's epsilon."""
    opponent_options: FromEnv[dict[str, Any]] = field(default_factory=dict)
    """The options of the opponent's learning rule, where they are not its defaults."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.other()

    def other(self) -> "TabularConfig | None":
        """Return the config of the opponent's rule, or None if it plays at random."""
        if self.opponent in (None, "random"):
            if self.opponent_options:
                raise UserError("opponent_options needs an opponent that learns; set opponent")
            return None if self.opponent else self
        if self.opponent not in (kinds := tabular_kinds()):
            raise unknown("opponent", str(self.opponent), [*kinds, "random"])
        kind = kinds[self.opponent]
        for name in self.opponent_options:
            if name not in kind.rule_options():
                raise unknown(f"option of {self.opponent}'s rule:", name, kind.rule_options())
        return kind(env=self.env, preset=self.preset, envs=self.envs, **self.opponent_options)

    def fitted(self, one_team: bool) -> Self:
        if (other := self.other()) is None or other is self:
            return self
        options = other.options()
        return replace(self, opponent_options={x: options[x] for x in other.rule_options()})

    @classmethod
    def rule_options(cls) -> list[str]:
        shared = {option.name for option in fields(TabularConfig)}
        return [option.name for option in fields(cls) if option.name not in shared]


def tabular_kinds() -> dict[str, type[TabularConfig]]:
    names = [name for name, (where, _) in ALGORITHMS.items() if where.startswith("tabular.")]
    kinds = {name: config_class(name) for name in names}
    return {name: kind for name, kind in kinds.items() if issubclass(kind, TabularConfig)}


@dataclass(frozen=True, kw_only=True)
class QConfig(TabularConfig):
    gamma: PerRun[Fraction] = 0.99
    """Discount."""
    initial_q: PerRun[float] = 0.0
    """Every Q-value at the start."""
    alpha: PerRun[Rate] = 0.1
    """The learning rate at the start. The next three options lower it."""
    alpha_decay: PerRun[Rate] = 1.0
    """It is multiplied by this at each step."""
    alpha_slowing: PerRun[Fraction] = 0.0
    """It is divided by 1 + this * steps."""
    alpha_power: PerRun[Fraction] = 0.0
    """It is divided by the visits to the entry, to this power."""


@dataclass(frozen=True, kw_only=True)
class ClimbingConfig(TabularConfig):
    start: tuple[Fraction, ...] = ()
    """The chances of the actions at first, for all agents or for each in turn. By default they
    are random for gradient ascent, and equal for hill-climbing."""
    delta: PerRun[Rate] = 0.001
    """The size of a strategy's step while it is winning."""
    losing_rate: PerRun[Positive] = 1.0
    """How many times as large the step is while it is losing."""
