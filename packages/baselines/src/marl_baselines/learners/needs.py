"""What one run of an algorithm asks of the hardware."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from marl_baselines.envs.team import Team

WEIGHT_COPIES = 7  # weights, targets, two moments, gradients and the steps between
ACTIVATION_COPIES = 6  # of actor and critic, forward and backward
EVALUATION_COPIES = 16  # modes, and the masks of `dropout-mean`


@dataclass(frozen=True, kw_only=True)
class Needs:
    memory: dict[str, int]  # bytes, by the option to lower for each
    activations: int = 0  # numbers in the widest layer of an update
    updates: int = 0  # in all, as far as they count towards repaying `torch.compile`
    warmup_steps: int = 0  # before the first of them

    @property
    def bytes(self) -> int:
        return sum(self.memory.values())


class Part(NamedTuple):
    """Some networks of a learner, roughly."""

    option: str  # that sets their size
    copies: int
    widths: Sequence[int]
    uses: int  # per joint observation


def floats_of(parts: Sequence[Part], samples: Mapping[str, int]) -> Counter[str]:
    """Count weights by their option, and activations by the option that sets so many `samples`."""
    per_sample = sum(part.uses * sum(part.widths) for part in parts)
    floats = Counter({option: count * per_sample for option, count in samples.items()})
    for option, copies, widths, _ in parts:
        floats[option] += WEIGHT_COPIES * copies * sum(a * b for a, b in pairwise(widths))
    return floats


def crowd_learner(team: Team) -> str:
    """Name the algorithm that suits a crowd."""
    sees_nothing = team.is_stateless or team.declared.get("observes_mean_action")
    return "stateless-mf-q" if sees_nothing else "shared-dqn"
