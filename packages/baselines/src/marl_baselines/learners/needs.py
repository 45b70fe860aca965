"""What one run of an algorithm asks of the hardware."""

from dataclasses import dataclass
from itertools import pairwise

from marl_baselines.config.deep import ReplayConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.learners.replay import row_fields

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


def replay_needs(config: ReplayConfig, task: Task, team: Team) -> Needs:
    joint = team.agents * (team.obs_size + team.actions)
    widths = [team.obs_size + joint, *config.hidden, team.actions]
    weights = 2 * sum(inputs * outputs for inputs, outputs in pairwise(widths))
    per_sample = team.agents * sum(widths)
    floats = {
        "replay_size": config.replay_size * sum(row_fields(team)),
        "hidden": team.agents * weights * WEIGHT_COPIES,
        "batch_size": config.batch_size * per_sample * ACTIVATION_COPIES,
        "envs": config.envs * per_sample * ACTIVATION_COPIES,
        "eval_episodes": config.eval_episodes * per_sample * EVALUATION_COPIES,
    }
    return Needs(
        memory={option: 4 * count for option, count in floats.items()},
        activations=team.agents * config.batch_size * max(config.hidden),
        updates=config.steps // config.update_interval,
        warmup_steps=config.warmup_steps,
    )


def crowd_learner(team: Team) -> str:
    """Name the algorithm that suits a crowd."""
    sees_nothing = team.is_stateless or team.declared.get("observes_mean_action")
    return "stateless-mf-q" if sees_nothing else "shared-dqn"
