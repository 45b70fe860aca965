"""The options of the algorithms that train networks."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from annotated_types import Ge, Le, Len

from marl_baselines.config.base import Config, PerRun, Positive, Rate, ScheduleEnd

Width = Annotated[int, Ge(1), Le(16_384)]
Widths = Annotated[tuple[Width, ...], Len(1, 16)]
BatchSize = Annotated[int, Ge(1), Le(1_048_576)]
Length = Annotated[int, Ge(1), Le(1_000)]  # in steps


@dataclass(frozen=True, kw_only=True)
class DeepConfig(Config):
    hidden: Widths = (64, 64)
    """Widths of the hidden layers."""
    max_grad_norm: PerRun[Positive] = 0.5
    """Cap on the gradient norm of each network."""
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


@dataclass(frozen=True, kw_only=True)
class NormedConfig(DeepConfig):
    layer_norm: bool = False
    """Standardise each hidden layer. Without it, most units may die while rewards are rare."""


@dataclass(frozen=True, kw_only=True)
class AnnealedConfig(DeepConfig):
    anneal: PerRun[Rate] = 1.0
    """The share of the learning rates that is left from `anneal_steps` on. They fall linearly."""
    anneal_steps: ScheduleEnd = None
    """The step at which they stop falling. By default, the last."""

    @property
    def anneal_last_step(self) -> int:
        return self.anneal_steps or self.steps

    def scheduled(self) -> Self:
        return replace(super().scheduled(), anneal_steps=self.anneal_last_step)
