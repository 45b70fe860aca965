"""What one run of an algorithm asks of the hardware."""

from dataclasses import dataclass

from marl_baselines.envs.team import Team

WEIGHT_COPIES = 7  # weights, targets, two moments, gradients and the steps between
ACTIVATION_COPIES = 6  # of actor and critic, forward and backward


@dataclass(frozen=True, kw_only=True)
class Needs:
    memory: dict[str, int]  # bytes, by the option to lower for each
    activations: int = 0  # numbers in the widest layer of an update
    updates: int = 0  # in all, as far as they count towards repaying `torch.compile`
    warmup_steps: int = 0  # before the first of them

    @property
    def bytes(self) -> int:
        return sum(self.memory.values())


def crowd_learner(team: Team) -> str:
    """Name the algorithm that suits a crowd."""
    sees_nothing = team.is_stateless or team.declared.get("observes_mean_action")
    return "stateless-mf-q" if sees_nothing else "shared-dqn"
