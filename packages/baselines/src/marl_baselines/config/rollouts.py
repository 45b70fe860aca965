"""The options of the algorithms that learn from their latest few steps."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from annotated_types import Ge, Le

from marl_baselines.config.base import (
    Count,
    Envs,
    EpsilonConfig,
    Names,
    PerRun,
    Positive,
    Rate,
    Share,
    Weight,
)
from marl_baselines.config.deep import DeepConfig, Widths
from marl_baselines.errors import UserError

Length = Annotated[int, Ge(1), Le(1_000)]


@dataclass(frozen=True, kw_only=True)
class RolloutConfig(DeepConfig):
    envs: Envs = 32
    max_grad_norm: PerRun[Positive] = 10.0
    precision: Literal["auto", "float32", "bfloat16"] = "float32"
    rollout: Length = 20
    """Steps of each environment per update. Gradients flow back through no more than these."""
    lr: PerRun[Rate] = 1e-3
    """Adam's rate."""
    gamma: PerRun[Share] = 0.95
    """Discount."""
    training_options: dict[str, Any] = field(default_factory=dict)
    """Options of the environment that hold in training alone, such as a curriculum."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.last_step < (first := self.envs * self.rollout):
            raise UserError(
                f"steps={self.steps} would end before the first update, at envs x rollout = "
                f"{first}; raise steps"
            )


@dataclass(frozen=True, kw_only=True)
class MeanFieldConfig(RolloutConfig):
    steps: Count = 100_000
    envs: Envs = 4
    rollout: Length = 4
    eval_interval: Count = 10_000
    eval_episodes: Envs = 10
    final_episodes: Envs = 50
    mean_field: bool = True
    """Let the critic see its team's mean action. Without it, the agents are independent."""
    trace: PerRun[Share] = 0.7
    """The lambda of the returns."""
    tau: PerRun[Rate] = 0.05
    """Share of the gap to the critic that its target closes per update."""


@dataclass(frozen=True, kw_only=True)
class MfQConfig(MeanFieldConfig, EpsilonConfig):
    """Mean-field Q-learning (Yang et al. 2018): one network, which sees its team's mean action."""

    algorithm, learner, strategies = "mf-q", "rollouts.mean_field:MeanFieldQ", ("epsilon",)

    epsilon_end: PerRun[Share] = 0.05
    temperature: PerRun[Positive] = 0.05
    """Of the softmax over Q-values in the targets."""


@dataclass(frozen=True, kw_only=True)
class MfAcConfig(MeanFieldConfig):
    """Mean-field actor-critic (Yang et al. 2018): the critic sees its team's mean action."""

    algorithm, learner, strategies = "mf-ac", "rollouts.mean_field:MeanFieldAc", ("gumbel",)

    explore: Names = strategies
    """It samples from its own softmax."""
    entropy: PerRun[Weight] = 0.1
    """Weight of the policy's entropy. With less, a team may learn never to attack."""


@dataclass(frozen=True, kw_only=True)
class CommNetConfig(RolloutConfig):
    """CommNet (Sukhbaatar et al. 2016): agents hear the mean of the others' hidden states."""

    algorithm, learner, strategies = "commnet", "rollouts.commnet:CommNet", ("gumbel",)

    explore: Names = strategies
    """It samples from its own softmax."""
    hidden: Widths = (32,)
    """Widths of the layers of one hop. The last is that of the hidden state."""
    lr: PerRun[Rate] = 0.01
    gamma: PerRun[Share] = 0.5
    communicate: bool = True
    """Without it, this is the silent control."""
    cell: Literal["mlp", "rnn", "lstm"] = "mlp"
    """A recurrent one makes one hop per step."""
    hops: Annotated[int, Ge(1), Le(16)] = 2
    """Of `mlp`. There is an exchange between each two, so one hop is silent."""
    radius: Annotated[int, Ge(0)] | None = None
    """Hear only those within so many cells along both axes."""
    activation: Literal["tanh", "relu"] = "tanh"
    """After each layer of a hop."""
    encoder_spread: Positive = 0.5
    """Standard deviation of the encoder's first weights."""
    supervised: bool = False
    """Learn the environment's target actions, in place of REINFORCE."""
    team_reward: bool = False
    """Learn from the mean reward of all agents, as the paper does, and not each from its own."""
    bootstrap: bool = True
    """Let the baseline stand for the rewards after a time-out, and after the rollout's end."""
    baseline_weight: PerRun[Weight] = 0.03
    """Of the baseline's squared error."""
    centre: bool = True
    """Take the batch's mean out of the advantages, while the baseline has yet to learn it."""
    logit_penalty: PerRun[Weight] = 3e-3
    """Weight of the mean squared logit. Unlike entropy, it brings back a policy that is stuck."""
    entropy: PerRun[Weight] = 0.02
    """Weight of the policy's entropy at step 0. It falls linearly."""
    entropy_steps: PerRun[Count | None] = None
    """The step at which it reaches 0. By default, the last."""

    @property
    def entropy_last_step(self) -> int:
        return self.entropy_steps or self.steps

    def scheduled(self) -> Self:
        return replace(self, entropy_steps=self.entropy_last_step)


@dataclass(frozen=True, kw_only=True)
class MessageConfig(RolloutConfig, EpsilonConfig):
    learner, strategies = "rollouts.dial:MessagingQ", ("epsilon",)

    steps: Count = 400_000
    rollout: Length = 6
    hidden: Widths = (32,)
    """Widths of the GRUs."""
    epsilon_start: PerRun[Share] = 0.05
    lr: PerRun[Rate] = 2e-3
    gamma: PerRun[Share] = 0.99
    """Discount. The paper has 1, with which values grow for ever if episodes end by time-out."""
    communicate: bool = True
    """Without it, this is the silent control."""
    share: bool = True
    """Give all agents the same weights."""
    last_action: bool = False
    """Show each agent its last action, and in RIAL its last message."""
    target_interval: Count = 25
    """Updates between copies into the target network."""


@dataclass(frozen=True, kw_only=True)
class RialConfig(MessageConfig):
    """RIAL (Foerster et al. 2016): the bit that an agent sends is a second action."""

    algorithm = "rial"

    last_action: bool = True


@dataclass(frozen=True, kw_only=True)
class DialConfig(MessageConfig):
    """DIAL (Foerster et al. 2016): gradients flow through the bit that an agent sends."""

    algorithm = "dial"

    sigma: PerRun[Weight] = 2.0
    """Standard deviation of the noise on a message in training."""
