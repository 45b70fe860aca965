"""The options of the algorithms that learn from their latest few steps."""

from dataclasses import dataclass, field
from typing import Any

from marl_baselines.config.base import Envs, PerRun, Positive, Rate, Share
from marl_baselines.config.deep import DeepConfig, Length
from marl_baselines.errors import UserError


@dataclass(frozen=True, kw_only=True)
class RolloutConfig(DeepConfig):
    envs: Envs = 32
    max_grad_norm: PerRun[Positive] = 10.0
    rollout: Length = 20
    """Steps of each environment per update. Gradients flow back through no more than these."""
    lr: PerRun[Rate] = 1e-3
    """Adam's rate."""
    gamma: PerRun[Share] = 0.99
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
