"""The options of today's usual baselines: IQL, VDN, QMIX, IPPO and MAPPO."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from marl_baselines.config.base import Count, Envs, Names, PerRun, Positive, Rate, Share, Weight
from marl_baselines.config.deep import (
    AnnealedConfig,
    BatchSize,
    Lookahead,
    ReplayConfig,
    Width,
    Widths,
)
from marl_baselines.config.rollouts import Length, RolloutConfig
from marl_baselines.errors import UserError


@dataclass(frozen=True, kw_only=True)
class TeamConfig(AnnealedConfig):
    layer_norm: bool = True
    """Standardise each hidden layer. Without it, most units may die while rewards are rare."""
    share: bool = True
    """Give all agents the same weights. Each then also sees its own number."""
    recurrent: bool = False
    """Give each agent a GRU, for games of partial sight."""
    memory: Width = 64
    """The width of that GRU."""
    reward: Literal["team", "own"] = "team"
    """Whether an agent learns from the sum of all agents' rewards, or from its own."""


@dataclass(frozen=True, kw_only=True)
class ValueConfig(TeamConfig, ReplayConfig):
    refused = (
        ("gumbel", "Q-values are no logits, and their softmax is all but uniform; try boltzmann"),
        *(
            (f"autoregressive{order}", "an agent's best action never depends on the others' here")
            for order in ("", "-random", "-gibbs")
        ),
    )

    hidden: Widths = (128, 128)
    max_grad_norm: PerRun[Positive] = 10.0
    anneal: PerRun[Rate] = 0.1
    epsilon_end: PerRun[Share] = 0.05
    temperature_start: PerRun[Positive] = 0.03
    temperature_end: PerRun[Positive] = 0.003
    gamma: PerRun[Share] = 0.9
    batch_size: BatchSize = 512
    lookahead: Lookahead = 3
    lr: PerRun[Rate] = 3e-3
    """Adam's rate."""
    sequence: Length = 8
    """With `recurrent`, an update takes its transitions in runs of so many steps."""

    @property
    def actor_lr(self) -> float:
        """The rate of any networks that a strategy has."""
        return self.lr


@dataclass(frozen=True, kw_only=True)
class IqlConfig(ValueConfig):
    """Independent deep Q-learning (Tampuu et al. 2017): each agent learns as if it were alone."""

    algorithm, learner = "iql", "replay.iql:Iql"


@dataclass(frozen=True, kw_only=True)
class VdnConfig(ValueConfig):
    """VDN (Sunehag et al. 2018): the team's value is the sum of the agents' Q-values."""

    algorithm, learner = "vdn", "replay.vdn:Vdn"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reward != "team":
            raise UserError(
                f"{self.algorithm} learns one value for the whole team, so reward must be team; "
                "iql, ippo and mappo can learn from each agent's own"
            )


@dataclass(frozen=True, kw_only=True)
class QmixConfig(VdnConfig):
    """QMIX (Rashid et al. 2018): the team's value rises with each agent's, as the state decides."""

    algorithm, learner = "qmix", "replay.qmix:Qmix"

    mixing: Width = 32
    """The width of the mixing network."""
    hyper: Width = 64
    """The width of the hypernetwork that gives its weights."""


@dataclass(frozen=True, kw_only=True)
class IppoConfig(TeamConfig, RolloutConfig):
    """IPPO (de Witt et al. 2020): PPO, with a critic that sees what its agent sees."""

    algorithm, learner, strategies = "ippo", "rollouts.ippo:Ippo", ("gumbel",)
    why_no_others = ": it can learn only from actions that its own policy drew"

    explore: Names = strategies
    """It samples from its own softmax."""
    steps: Count = 5_000_000
    eval_interval: Count = 250_000
    envs: Envs = 256
    rollout: Length = 16
    hidden: Widths = (128, 128)
    max_grad_norm: PerRun[Positive] = 0.5
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    anneal: PerRun[Rate] = 0.1
    lr: PerRun[Rate] = 2e-3
    gamma: PerRun[Share] = 0.9
    epochs: Annotated[int, Ge(1), Le(100)] = 2
    """Passes over each rollout."""
    minibatches: Annotated[int, Ge(1), Le(1_000)] = 4
    """Steps of Adam per pass. Each takes some of the environments."""
    clip: PerRun[Positive] = 0.2
    """The change in an action's probability, as a share, beyond which it earns no more."""
    trace: PerRun[Share] = 0.9
    """The lambda of the advantages."""
    entropy: PerRun[Weight] = 0.02
    """Weight of the policy's entropy. It is annealed like the learning rate."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.envs % self.minibatches:
            raise UserError(
                f"envs must be a multiple of minibatches, {self.minibatches}, got {self.envs}"
            )


@dataclass(frozen=True, kw_only=True)
class MappoConfig(IppoConfig):
    """MAPPO (Yu et al. 2022): PPO, with a critic that sees what all agents see."""

    algorithm, learner = "mappo", "rollouts.mappo:Mappo"
