"""The thesis's tasks, settings and way of evaluating."""

from typing import Any, NamedTuple

import pandas as pd

from marl_baselines.analysis.curves import Curves
from marl_baselines.analysis.statistics import Floats

AllCurves = dict[tuple[str, str, str], Curves]  # by task, strategy and mode

TASKS = {
    "8x8-2f": "Foraging-8x8-2p-2f-v4",
    "8x8-3f": "Foraging-8x8-2p-3f-v4",
    "10x10-4f": "Foraging-10x10-2p-4f-v4",
    "6x6-1f-coop": "Foraging-6x6-2p-1f-coop-v4",
    "8x8-2f-coop": "Foraging-8x8-2p-2f-coop-v4",
    "8x8-4f": "Foraging-8x8-2p-4f-v4",  # for Figure 5.8 alone
}
HARD = ("10x10-4f", "8x8-2f-coop")
# The mode in which the thesis evaluates each strategy.
MODES = dict.fromkeys(["gumbel", "epsilon", "central-epsilon"], "greedy")
MODES |= dict.fromkeys(["thompson", "autoregressive"], "dropout")
WINDOW = 10  # evaluations in the moving average of Table 5.2

TABLE_5_5: dict[str, list[float | None]] = {
    "8x8-2f": [0.334, 0.480, 0.505, 0.848, None],
    "8x8-3f": [0.256, 0.434, 0.483, 0.861, None],
    "10x10-4f": [None, None, None, 0.687, 0.729],
    "6x6-1f-coop": [0.071, 0.365, 0.373, 0.354, 0.452],
    "8x8-2f-coop": [0.008, 0.081, 0.086, 0.003, 0.004],
}
TABLE_5_6 = [702.09, 1295.77, 1289.01, 796.11, 729.87]


class Group(NamedTuple):
    """Strategies that share their settings."""

    suffix: str
    explore: list[str]
    stated: dict[str, Any]
    guessed: dict[str, Any]


# Tables 5.3 and 5.4 list the values that were searched. We could not tell which of them won.
_LEFT_OUT = {"gamma": 0.95, "tau": 0.01, "scale_obs": False, "critic_lr": 1e-3}
PRESETS = {
    "tuned": [Group("", list(MODES), {}, {})],
    "thesis": [
        Group(
            "-table-5.3",
            list(MODES)[:3],
            stated={"batch_size": 1024},
            guessed={"hidden": [64, 64], "actor_lr": 1e-3, "epsilon_end": 0.01, **_LEFT_OUT},
        ),
        Group(
            "-table-5.4",
            list(MODES)[3:],
            stated={"batch_size": 1024, "hidden": [100, 100], "actor_lr": 1e-3},
            guessed={"dropout": 0.1, **_LEFT_OUT},
        ),
    ],
}


def published(task: str, explore: str) -> float | None:
    return TABLE_5_5[task][list(MODES).index(explore)] if task in TABLE_5_5 else None


def smoothed(curves: Curves) -> Floats:
    """Return each seed's mean over its latest evaluations, [seeds, steps]."""
    return pd.DataFrame(curves.values.T).rolling(WINDOW, min_periods=1).mean().to_numpy().T
