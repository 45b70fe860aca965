"""Statistics over seeds, which are always the first axis (Agarwal et al. 2021)."""

import math
from collections.abc import Callable, Sequence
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


def mean_interval(values: Floats) -> tuple[Any, Any]:
    """Return Student's 95% interval of the mean. Unlike a bootstrap, it allows for few seeds."""
    if len(values) < 2:
        return (np.full(values.shape[1:], np.nan)[()],) * 2
    reach = stats.t.ppf(0.975, len(values) - 1) * values.std(0, ddof=1) / math.sqrt(len(values))
    return values.mean(0) - reach, values.mean(0) + reach


def difference_interval(first: Floats, second: Floats) -> tuple[float, float]:
    """Return Welch's 95% interval of the difference between the means of two groups of seeds."""
    return contrast_interval([first], [second])


def contrast_interval(added: Sequence[Floats], subtracted: Sequence[Floats]) -> tuple[float, float]:
    """The same for some groups' means less those of others, which SciPy's t-test cannot take."""
    groups = [*added, *subtracted]
    if min(map(len, groups)) < 2:
        return math.nan, math.nan
    middle = float(sum(map(np.mean, added)) - sum(map(np.mean, subtracted)))
    variances, sizes = np.array([(x.var(ddof=1) / len(x), len(x)) for x in groups]).T
    if not variances.any():
        return middle, middle
    freedom = 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()  # Satterthwaite 1946
    reach = float(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum()))
    return middle - reach, middle + reach
