"""What one run of an algorithm asks of the hardware and of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from marl_baselines.envs.layout import Layout


class Obstacle(NamedTuple):
    """Why a recording cannot stand in for an algorithm, which then trains one run at a time."""

    reason: str
    counters: tuple[str, ...] = ()  # the paths of the Python numbers that it changes


@dataclass(frozen=True, kw_only=True)
class Needs:
    memory: dict[str, int]  # bytes, by the option to lower for each
    activations: int = 0  # numbers in the widest layer of an update
    updates: int = 0  # in all, as far as they count towards repaying `torch.compile`
    warmup_steps: int = 0  # before the first of them
    logged: tuple[str, ...] = ()  # the metrics of its updates
    obstacles: Mapping[str, Obstacle] = field(default_factory=dict)  # by strategy

    @property
    def bytes(self) -> int:
        return sum(self.memory.values())


def crowd_learner(layout: Layout) -> str:
    """Name the algorithm that suits a crowd."""
    sees_nothing = layout.is_stateless or layout.declared.get("observes_mean_action")
    return "stateless-mf-q" if sees_nothing else "shared-dqn"
