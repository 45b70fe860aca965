"""Rows of metrics as learning curves, and their statistics over seeds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from marl_baselines.runs.metrics import Row

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Curves:
    """One strategy in one mode, at the steps that all its seeds have reached."""

    explore: str
    mode: str
    steps: list[int]
    returns: Floats  # [seeds, steps]


def curves_of(rows: Iterable[Row]) -> list[Curves]:
    grouped: dict[tuple[str, str], dict[int, dict[int, float]]] = defaultdict(dict)
    for row in rows:
        grouped[row.explore, row.mode].setdefault(row.seed, {})[row.step] = row.mean_return
    found = []
    for (explore, mode), seeds in grouped.items():
        steps = sorted(set.intersection(*map(set, seeds.values())))
        returns = np.array([[seed[step] for step in steps] for seed in seeds.values()])
        found.append(Curves(explore, mode, steps, returns))
    return found


def interval(values: Floats) -> tuple[Floats, Floats]:
    """Return the 95% bootstrap interval of the mean over seeds, which are the first axis."""
    if len(values) == 1:
        return values[0], values[0]
    found = stats.bootstrap(
        (values,), np.mean, n_resamples=2_000, batch=200, method="percentile", rng=0
    )
    low, high = found.confidence_interval
    return np.asarray(low), np.asarray(high)
