"""An estimate of the memory that training needs."""

from itertools import pairwise

from marl_baselines.config import MaddpgConfig
from marl_baselines.envs.team import Team
from marl_baselines.learners.replay import row_fields

PROCESS_BYTES = 600 * 2**20  # Python, torch and the compiler
WEIGHT_COPIES = 7  # weights, targets, two moments, gradients and the steps between
ACTIVATION_COPIES = 6  # of actor and critic, forward and backward
EVALUATION_COPIES = 16  # modes, and the masks of `dropout-mean`


def run_bytes(config: MaddpgConfig, team: Team) -> dict[str, int]:
    """Return one run's needs, by the option to lower for each."""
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
    return {option: 4 * count for option, count in floats.items()}


def gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"
