"""The options of the algorithms with a replay."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge, Le

from marl_baselines.config.base import Count, OnlyWith, PerRun, Rate, Share, Steps, Weight
from marl_baselines.config.deep import AnnealedConfig, BatchSize
from marl_baselines.config.strategies import StrategyConfig
from marl_baselines.errors import UserError

Lookahead = Annotated[int, Ge(1), Le(50)]
ReplaySize = Annotated[int, Ge(1), Le(2**31)]


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(AnnealedConfig, StrategyConfig):
    """What the learners with a replay and an exploration strategy share."""

    takes_layers = True
    stochastic: ClassVar[bool] = False  # its policy is its actors' softmax, and not their best

    gamma: PerRun[Share] = 0.99
    """Discount."""
    tau: PerRun[Rate] = 0.05
    """Share of the gap to its network that a target closes per update."""
    batch_size: BatchSize = 1_024
    """Transitions per update."""
    lookahead: Lookahead = 1
    """Steps of real rewards in a target, before it bootstraps: the n of n-step returns."""
    update_interval: Count = 100
    """Steps per update."""
    replay_size: ReplaySize = 1_000_000
    """The most joint observations in a run's replay: one per step, and one per truncation."""
    prioritised: bool = False
    """Replay transitions with large errors more often, and weigh them less (Schaul et al. 2016)."""
    priority_power: Annotated[PerRun[Share], OnlyWith("prioritised")] = 0.6
    """Its alpha: a transition's chance grows as its error to this power."""
    importance: Annotated[PerRun[Share], OnlyWith("prioritised")] = 0.4
    """Its beta at step 0: how far the weights undo that bias. It is 1 from `anneal_steps` on."""
    warmup_steps: Steps = 10_000
    """Steps of uniform actions before the first update."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay_size < 4 * self.envs:
            raise UserError(
                f"replay_size must be at least 4 times envs, {4 * self.envs}, "
                f"got {self.replay_size}"
            )
        if self.steps <= self.warmup_steps:
            raise UserError(
                f"steps={self.steps} would end within warmup_steps={self.warmup_steps}, before "
                "any learning; raise steps or lower warmup_steps"
            )


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(ReplayConfig):
    actor_lr: PerRun[Rate] = 1e-3
    """Adam's rate for the actors."""
    critic_lr: PerRun[Rate] = 3e-3
    """Adam's rate for the critics."""


@dataclass(frozen=True, kw_only=True)
class ContinuousConfig(ActorCriticConfig):
    takes_continuous = True

    noise_start: PerRun[Weight] = 0.3
    """The scale of the noise on continuous actions at step 0, for `gaussian` and `ou`."""
    noise_end: PerRun[Weight] = 0.05
    """That from `epsilon_steps` on. It falls linearly."""
    logit_penalty: PerRun[Weight] = 1e-3
    """Weight of the mean squared logit in an actor's loss."""
