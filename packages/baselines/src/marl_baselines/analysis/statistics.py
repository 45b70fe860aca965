"""Statistics over seeds, which are always the first axis (Agarwal et al. 2021)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

RESAMPLES = 2_000


def interval(*samples: Floats, of: Callable[..., Any] = np.mean) -> tuple[Any, Any]:
    """Return the 95% percentile bootstrap interval of a statistic; NaN with under two seeds."""
    if min(map(len, samples)) < 2:
        return (np.full(samples[0].shape[1:], np.nan)[()],) * 2
    batch = max(1, 2**22 // math.prod(sample.size for sample in samples))
    options: dict[str, Any] = {
        "n_resamples": RESAMPLES,
        "batch": batch,
        "vectorized": True,
        "rng": 0,
    }
    low, high = stats.bootstrap(samples, of, method="percentile", **options).confidence_interval
    return low, high


def interquartile_mean(values: Floats, axis: int = 0) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)


def improvement(first: Floats, second: Floats, axis: int = -1) -> Any:
    """Return the chance that a seed of `first` beats a seed of `second`. A tie counts half."""
    ours, theirs = np.moveaxis(first, axis, -1), np.moveaxis(second, axis, -1)
    return (1 + np.sign(ours[..., :, None] - theirs[..., None, :]).mean((-2, -1))) / 2
