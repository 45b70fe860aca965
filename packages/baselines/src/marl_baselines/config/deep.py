"""The options of the algorithms that train networks."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

from annotated_types import Ge, Le, Len

from marl_baselines.config.base import (
    Config,
    Count,
    Envs,
    EpsilonConfig,
    Names,
    PerRun,
    Positive,
    Rate,
    Share,
    Steps,
    Weight,
)
from marl_baselines.errors import UserError

Width = Annotated[int, Ge(1), Le(16_384)]
Widths = Annotated[tuple[Width, ...], Len(1, 16)]
BatchSize = Annotated[int, Ge(1), Le(1_048_576)]
Lookahead = Annotated[int, Ge(1), Le(50)]
ReplaySize = Annotated[int, Ge(1), Le(2**31)]


@dataclass(frozen=True, kw_only=True)
class DeepConfig(Config):
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    max_grad_norm: PerRun[Positive] = 0.5
    """Cap on the gradient norm of each network."""
    scale_obs: bool = True
    """Map each observed number that has finite bounds onto -1 to 1."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Whether to use `torch.compile`. `auto` does where the job is long enough to repay it."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The type of the matrix products in updates. `auto` takes bfloat16 where the hardware has
    instructions for it. Weights, acting and evaluation are always float32."""


@dataclass(frozen=True, kw_only=True)
class AnnealedConfig(DeepConfig):
    anneal: PerRun[Rate] = 1.0
    """The share of the learning rates that is left from `anneal_steps` on. They fall linearly."""
    anneal_steps: PerRun[Count | None] = None
    """The step at which they stop falling. By default, the last."""

    @property
    def anneal_last_step(self) -> int:
        return self.anneal_steps or self.steps

    def scheduled(self) -> Self:
        return replace(super().scheduled(), anneal_steps=self.anneal_last_step)


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(AnnealedConfig, EpsilonConfig):
    """What the learners with a replay and an exploration strategy share."""

    takes_layers = True
    stochastic: ClassVar[bool] = False  # its policy is its actors' softmax, and not their best

    epsilon_end: PerRun[Share] = 0.01
    temperature_start: PerRun[Positive] = 3.0
    """That of `boltzmann` at step 0, in the units of the logits or Q-values."""
    temperature_end: PerRun[Positive] = 0.3
    """That from `epsilon_steps` on. It falls linearly."""
    eval_noise: PerRun[Share] = 0.05
    """Share of uniform actions in the `noisy` mode."""
    eval_masks: Annotated[int, Ge(1), Le(1_000)] = 8
    """Dropout masks that the `dropout-mean` mode averages over."""
    dropout: PerRun[Annotated[float, Ge(0), Le(0.95)]] = 0.1
    """Share of an actor's hidden units that `thompson` and `autoregressive` drop."""
    hold_masks: bool = False
    """Keep each dropout mask for a whole episode of training."""
    order: tuple[Annotated[int, Ge(0)], ...] = ()
    """The agents' numbers, in the order in which `autoregressive` asks them. By default 0 1 2..."""
    sweeps: Annotated[int, Ge(1), Le(20)] = 2
    """How often `autoregressive-gibbs` asks each agent again."""
    gamma: PerRun[Share] = 0.8
    """Discount. Larger boards and longer games may need more."""
    tau: PerRun[Rate] = 0.05
    """Share of the gap to its network that a target closes per update."""
    batch_size: BatchSize = 1_024
    """Transitions per update."""
    lookahead: Lookahead = 1
    """Steps of real rewards in a target, before it bootstraps: the n of n-step returns."""
    update_interval: Count = 100
    """Steps per update."""
    replay_size: ReplaySize = 1_000_000
    """Joint observations that a run's replay holds: one per step, and one per time-out."""
    prioritised: bool = False
    """Replay transitions with large errors more often, and weigh them less (Schaul et al. 2016)."""
    priority_power: PerRun[Share] = 0.6
    """Its alpha: a transition's chance grows as its error to this power."""
    importance: PerRun[Share] = 0.4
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
    takes_continuous = True

    noise_start: PerRun[Weight] = 0.3
    """The scale of the noise on continuous actions at step 0, for `gaussian` and `ou`."""
    noise_end: PerRun[Weight] = 0.05
    """That from `epsilon_steps` on. It falls linearly."""
    actor_lr: PerRun[Rate] = 1e-3
    """Adam's rate for the actors."""
    critic_lr: PerRun[Rate] = 3e-3
    """Adam's rate for the critics."""
    logit_penalty: PerRun[Weight] = 1e-3
    """Weight of the mean squared logit in an actor's loss."""


@dataclass(frozen=True, kw_only=True)
class MaddpgConfig(ActorCriticConfig):
    """MADDPG (Lowe et al. 2017): an actor and a centralised critic for each agent."""

    algorithm, learner = "maddpg", "replay.maddpg:Maddpg"

    layer_norm: bool = False
    """Standardise each hidden layer. Without it, most units may die while rewards are rare."""


@dataclass(frozen=True, kw_only=True)
class MasacConfig(ReplayConfig):
    """Soft Actor-Critic (Haarnoja et al. 2018) with discrete actions and centralised critics."""

    algorithm, learner, stochastic = "masac", "replay.masac:Masac", True

    explore: Names = ("gumbel",)
    layer_norm: bool = False
    """Standardise each hidden layer. Without it, most units may die while rewards are rare."""
    actor_lr: PerRun[Rate] = 1e-3
    """Adam's rate for the actors."""
    critic_lr: PerRun[Rate] = 3e-3
    """Adam's rate for the critics."""
    critics: Annotated[int, Ge(1), Le(4)] = 1
    """How many each agent has. The lowest value counts, which guards against overestimates."""
    alpha: PerRun[Positive] = 0.01
    """The temperature at step 0: what a unit of entropy is worth in reward."""
    alpha_lr: PerRun[Share] = 0.01
    """How fast it steers the entropy towards its target. With 0, it stays as it started."""
    entropy_start: PerRun[Share] = 0.9
    """That target at step 0, as a share of the entropy of uniform play."""
    entropy_end: PerRun[Share] = 0.2
    """That from `epsilon_steps` on. It falls linearly."""


@dataclass(frozen=True, kw_only=True)
class BicNetConfig(ActorCriticConfig):
    """BiCNet (Peng et al. 2017): one actor and one critic, recurrent along the agents."""

    algorithm, learner = "bicnet", "replay.bicnet:BicNet"
    strategies = ("ou", "gaussian", "epsilon", "central-epsilon")

    explore: Names = ("ou",)
    envs: Envs = 64
    hidden: tuple[Width, Width] = (32, 64)
    """The widths of the GRUs, and of the layer after them."""
    channel: Literal["gru", "mean", "none"] = "gru"
    """How agents hear each other. `mean` is the CommNet control, and `none` the independent one."""
    scale_obs: bool = False
    max_grad_norm: PerRun[Positive] = 1.0
    batch_size: BatchSize = 128
    update_interval: Count = 32
    replay_size: ReplaySize = 200_000
    warmup_steps: Steps = 5_000
    gamma: PerRun[Share] = 0.99
    lookahead: Lookahead = 3
    tau: PerRun[Rate] = 0.01
    critic_lr: PerRun[Rate] = 1e-3
    anneal: PerRun[Rate] = 0.1
    noise_start: PerRun[Weight] = 0.5
    noise_end: PerRun[Weight] = 0.1
    logit_penalty: PerRun[Weight] = 0.2
