"""The values that a metric can take, so that no interval claims others."""

import math
import re
from collections.abc import Mapping

from marl_baselines.analysis.statistics import UNBOUNDED, Floats, Range
from marl_baselines.experiment import Experiment, env_key
from marl_baselines.runs.folder import RunFolder

ROUNDING = 1e-5  # by which a sum of float32 rewards may pass an end, as a fraction

_BY_MEANING: dict[str, Range] = {
    r"rewarded_share|played(_\d+)+|agent_\d+_plays_\d+": (0, 1),
    r"(action|policy)_entropy|(critic_)?loss|alpha|q_change": (0, math.inf),
    r"seconds|first_reward_step": (0, math.inf),
    r"episode_length": (1, math.inf),
}


def declared_ranges(folder: RunFolder, experiment: Experiment, variant: str) -> dict[str, Range]:
    """Return the ranges that the environment at a sweep's point declares for its figures."""
    record = folder.env_records().get(env_key(*experiment.env_at(variant)), {})
    return {name: (low, high) for name, (low, high) in record.get("ranges", {}).items()}


def range_of(metric: str, declared: Mapping[str, Range], values: Floats) -> Range:
    """Return a metric's range. An end that some of its `values` lie beyond is no end."""
    name = "return" if metric == "train_return" else re.sub(r"(?<=^return_agent)_\d+$", "", metric)
    ours = (ends for pattern, ends in _BY_MEANING.items() if re.fullmatch(pattern, metric))
    low, high = declared.get(name) or next(ours, UNBOUNDED)
    least, most = float(values.min(initial=low)), float(values.max(initial=high))
    return (
        least if math.isclose(least, low, rel_tol=ROUNDING, abs_tol=1e-9) else -math.inf,
        most if math.isclose(most, high, rel_tol=ROUNDING, abs_tol=1e-9) else math.inf,
    )
