"""What one run of an algorithm asks of the hardware and of the engine."""

from collections import Counter
from collections.abc import Mapping, Sequence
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


def joint_needs(sides: Sequence[Needs], explore: Sequence[str], snapshots: int) -> Needs:
    """Return what a run takes whose teams each have a learner."""
    memory = sum((Counter(side.memory) for side in sides), Counter[str]())
    memory["snapshots"] = snapshots * memory["hidden"] // 6  # weights alone, with no optimiser
    obstacles = [obstacle for side in sides for obstacle in side.obstacles.values()]
    return Needs(
        memory=dict(memory),
        activations=max(side.activations for side in sides),
        updates=min(side.updates for side in sides),  # each is compiled by itself
        warmup_steps=max(side.warmup_steps for side in sides),
        obstacles=dict.fromkeys(explore, obstacles[0]) if obstacles else {},
    )


def crowd_learner(layout: Layout) -> str:
    """Name the algorithm that suits a crowd."""
    sees_nothing = layout.is_stateless or layout.declared.get("observes_mean_action")
    return "stateless-mf-q" if sees_nothing else "shared-dqn"
