"""The options of the algorithms that train networks."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from annotated_types import Ge, Le, Len

from marl_baselines.config.base import (
    EnvSwitch,
    FromEnv,
    OnlyWith,
    PerRun,
    Positive,
    Rate,
    ScheduleEnd,
)
from marl_baselines.config.match import MatchConfig
from marl_baselines.plugins import name_of

Width = Annotated[int, Ge(1), Le(16_384)]
Widths = Annotated[tuple[Width, ...], Len(1, 16)]
BatchSize = Annotated[int, Ge(1), Le(1_048_576)]
Length = Annotated[int, Ge(1), Le(1_000)]  # in steps

NETWORKS = {
    "auto": "marl_baselines.networks.encoders:Auto",
    "mlp": "marl_baselines.networks.encoders:Flatten",
    "cnn": "marl_baselines.networks.encoders:Cnn",
}


@dataclass(frozen=True, kw_only=True)
class NeuralConfig(MatchConfig):
    learner = "marl_baselines.engine.learner:NeuralLearner"
    module: ClassVar[Any]  # the `Algorithm` that these are the options of

    network: FromEnv[str] = "auto"
    """The encoder of observations, before the `hidden` layers: `mlp` for none, `cnn`, or your own
    `nn.Module` as `module:Class`. `auto` takes `cnn` for each part that is an image."""
    network_options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of the encoder."""
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    max_grad_norm: PerRun[Positive] = 0.5
    """The norm to which the gradient of each network is clipped."""
    scale_obs: bool = True
    """Bring each observed number to the order of 1."""
    scale_by: Literal["values", "bounds"] = "values"
    """Standardise it by the values seen in training, or map its finite bounds onto -1 to 1."""
    scale_rewards: bool = True
    """Learn from rewards in units of their root mean square so far, zeros left out."""
    compile: Literal["auto", "on", "off"] = "auto"
    """Whether to use `torch.compile`. `auto` does where the job is long enough to repay it."""
    precision: Literal["auto", "float32", "bfloat16"] = "float32"
    """The type of the matrix products in updates. `auto` takes bfloat16 where the hardware has
    instructions for it. Weights, acting and evaluation are always float32."""

    def __post_init__(self) -> None:
        if isinstance(kind := vars(self)["network"], type):
            vars(self)["network"] = name_of(kind, NETWORKS)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class NormedConfig(NeuralConfig):
    layer_norm: bool = False
    """Apply layer normalisation. Without it, most units may die while rewards are rare."""


@dataclass(frozen=True, kw_only=True)
class CentralConfig(NeuralConfig):
    """The option of an algorithm with a centralised critic or a mixer."""

    critic_input: FromEnv[Literal["auto", "state", "observations"]] = "auto"
    """Whether critics and mixers see the environment's `state()`, or all agents' observations.
    `auto` takes the state if there is one, of at most 10,000 numbers."""


@dataclass(frozen=True, kw_only=True)
class AnnealedConfig(NeuralConfig):
    anneal: PerRun[Rate] = 1.0
    """The fraction of the learning rates left from `anneal_steps` on. They fall linearly."""
    anneal_steps: ScheduleEnd = None
    """The step at which the learning rates stop falling. By default, the last."""

    def scheduled(self) -> Self:
        return replace(super().scheduled(), anneal_steps=self.anneal_steps or self.steps)


@dataclass(frozen=True, kw_only=True)
class TeamConfig(NormedConfig, AnnealedConfig):
    """The options of agents that may share parameters and a reward, and may be recurrent."""

    share: EnvSwitch = None
    """Share parameters within each group of agents, each of which then also sees its id. By default
    they share if they are one team, or if their names give them roles."""
    recurrent: bool = False
    """Give each agent a GRU, for partially observable games."""
    hidden_state: Annotated[Width, OnlyWith("recurrent")] = 64
    """The width of the GRU's hidden state."""
    reward: FromEnv[Literal["auto", "team", "own"]] = "auto"
    """Whether an agent learns from the sum of all agents' rewards, or from its own. `auto` takes
    the sum where the environment says that they are one team."""

    def fitted(self, one_team: bool) -> Self:
        reward = ("team" if one_team else "own") if self.reward == "auto" else self.reward
        share = one_team or reward == "team" if self.share is None else self.share
        return replace(self, reward=reward, share=share)

    def summary(self) -> str:
        reward = "the team's reward" if self.reward == "team" else "its own reward"
        weights = "its group's" if self.share else "its own"
        return f"Each agent learns from {reward}, with {weights} weights."
