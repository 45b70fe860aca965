"""The options of the algorithms that learn tables."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

from marl_baselines.config.base import (
    Count,
    Envs,
    Episodes,
    EpsilonConfig,
    PerRun,
    Positive,
    Rate,
    Share,
)
from marl_baselines.errors import UserError, unknown


@dataclass(frozen=True, kw_only=True)
class TabularConfig(EpsilonConfig):
    learner = "tabular.table:TabularLearner"
    strategies = ("epsilon", "central-epsilon")
    tabular = True
    rule: ClassVar[str]  # its module in `marl_baselines.learners.tabular`
    joint: ClassVar[bool] = False  # it watches the other player, so there must be exactly one

    steps: Count = 100_000
    envs: Envs = 1
    eval_interval: Count = 10_000
    eval_episodes: Envs = 20
    final_episodes: Episodes = 100
    device: Literal["auto", "cpu"] = "auto"
    """Tables are always learned on the CPU."""
    epsilon_start: PerRun[Share] = 0.1
    opponent: str | None = None
    """Who plays every agent but the first: another tabular algorithm, or `random`. By default,
    this one. All agents explore with this algorithm's epsilon."""
    opponent_options: dict[str, Any] = field(default_factory=dict)
    """The options of the opponent's learning rule, where they are not its defaults."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.other()

    def other(self) -> "TabularConfig | None":
        """Return the config of the opponent's rule, or None if it plays at random."""
        from marl_baselines.config import ALGORITHMS

        if self.opponent in (None, "random"):
            if self.opponent_options:
                raise UserError("opponent_options needs an opponent that learns; set opponent")
            return None if self.opponent else self
        kinds = {name: x for name, x in ALGORITHMS.items() if issubclass(x, TabularConfig)}
        if self.opponent not in kinds:
            raise unknown("opponent", str(self.opponent), [*kinds, "random"])
        kind = kinds[self.opponent]
        for name in self.opponent_options:
            if name not in kind.rule_options():
                raise unknown(f"option of {self.opponent}'s rule:", name, kind.rule_options())
        return kind(env=self.env, envs=self.envs, **self.opponent_options)

    @classmethod
    def rule_options(cls) -> list[str]:
        shared = {option.name for option in fields(TabularConfig)}
        return [option.name for option in fields(cls) if option.name not in shared]


@dataclass(frozen=True, kw_only=True)
class QConfig(TabularConfig):
    gamma: PerRun[Share] = 0.9
    """Discount."""
    initial_q: PerRun[float] = 0.0
    """Every Q-value at the start."""
    alpha: PerRun[Rate] = 0.1
    """The learning rate at the start. The next three options lower it."""
    alpha_decay: PerRun[Rate] = 1.0
    """It is multiplied by this at each step."""
    alpha_slowing: PerRun[Share] = 0.0
    """It is divided by 1 + this * steps."""
    alpha_power: PerRun[Share] = 0.0
    """It is divided by the visits to the entry, to this power."""


@dataclass(frozen=True, kw_only=True)
class TabularIqlConfig(QConfig):
    """Independent Q-learning (Tan 1993): each agent has a table over its own actions."""

    algorithm, rule = "tabular-iql", "iql"


@dataclass(frozen=True, kw_only=True)
class MinimaxQConfig(QConfig):
    """Minimax-Q (Littman 1994): joint Q-values, played as a zero-sum game in each state."""

    algorithm, rule, joint = "minimax-q", "minimax_q", True

    steps: Count = 1_000_000
    eval_interval: Count = 100_000
    epsilon_start: PerRun[Share] = 0.2
    initial_q: PerRun[float] = 1.0
    alpha: PerRun[Rate] = 1.0
    alpha_decay: PerRun[Rate] = 0.9999954


@dataclass(frozen=True, kw_only=True)
class NashQConfig(QConfig):
    """Nash-Q (Hu and Wellman 2003): both players' joint Q-values, played at an equilibrium."""

    algorithm, rule, joint = "nash-q", "nash_q", True

    epsilon_start: PerRun[Share] = 1.0
    gamma: PerRun[Share] = 0.99
    alpha: PerRun[Rate] = 1.0
    alpha_power: PerRun[Share] = 1.0


@dataclass(frozen=True, kw_only=True)
class FriendQConfig(NashQConfig):
    """Friend-Q (Littman 2001): joint Q-values, played as if the other will help."""

    algorithm, rule = "friend-q", "friend_q"

    alpha_power: PerRun[Share] = 0.6


@dataclass(frozen=True, kw_only=True)
class FoeQConfig(FriendQConfig):
    """Foe-Q (Littman 2001): Minimax-Q on one's own rewards, whatever the other's are."""

    algorithm, rule = "foe-q", "minimax_q"


@dataclass(frozen=True, kw_only=True)
class JalConfig(QConfig):
    """The joint-action learner (Claus and Boutilier 1998): it counts the other's actions."""

    algorithm, rule, joint = "jal", "jal", True

    epsilon_start: PerRun[Share] = 0.0
    scoring: Literal["expected", "optimistic", "independent"] = "expected"
    """An action's score: its mean against the counts, its best case, or, as a control, a
    Q-value that ignores the other's action."""
    temperature: PerRun[Positive] = 16.0
    """Of the softmax over scores, at first."""
    temperature_decay: PerRun[Rate] = 0.99
    """A state's temperature is multiplied by this at each visit."""
    least_temperature: PerRun[Positive] = 0.01
    """Where it stops."""
    count_decay: PerRun[Rate] = 1.0
    """A state's counts are multiplied by this at each visit."""


@dataclass(frozen=True, kw_only=True)
class ClimbingConfig(TabularConfig):
    start: tuple[Share, ...] = ()
    """The chances of the actions at first, for all agents or for each in turn. By default they
    are random for gradient ascent, and equal for hill-climbing."""
    delta: PerRun[Rate] = 0.001
    """The size of a strategy's step while it is winning."""
    losing_rate: PerRun[Positive] = 1.0
    """How many times as large the step is while it is losing."""


@dataclass(frozen=True, kw_only=True)
class IgaConfig(ClimbingConfig):
    """Infinitesimal gradient ascent (Singh et al. 2000), for known 2x2 games."""

    algorithm, rule, joint = "iga", "iga", True

    steps: Count = 10_000
    eval_interval: Count = 200


@dataclass(frozen=True, kw_only=True)
class WolfIgaConfig(IgaConfig):
    """WoLF-IGA (Bowling and Veloso 2002): gradient ascent that learns fast while losing."""

    algorithm = "wolf-iga"

    losing_rate: PerRun[Positive] = 4.0


@dataclass(frozen=True, kw_only=True)
class PhcConfig(ClimbingConfig, QConfig):
    """Policy hill-climbing (Bowling and Veloso 2002): Q-learning with a mixed strategy."""

    algorithm, rule = "phc", "phc"

    steps: Count = 300_000
    epsilon_start: PerRun[Share] = 0.05
    alpha_slowing: PerRun[Share] = 1e-5
    delta: PerRun[Rate] = 5e-5
    delta_slowing: PerRun[Share] = 5e-5
    """The step is divided by 1 + this * steps."""


@dataclass(frozen=True, kw_only=True)
class WolfPhcConfig(PhcConfig):
    """WoLF-PHC (Bowling and Veloso 2002): hill-climbing that learns fast while losing."""

    algorithm = "wolf-phc"

    losing_rate: PerRun[Positive] = 2.0
