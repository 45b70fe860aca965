"""Statistics over seeds, which are always the first axis (Agarwal et al. 2021)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Floats = NDArray[np.float64]

RESAMPLES = 2_000


def interquartile_mean(values: Floats, axis: int = 0) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)


def improvement(first: Floats, second: Floats) -> float:
    """Return the chance that a seed of `first` beats a seed of `second`. A tie counts half."""
    wins = stats.mannwhitneyu(first, second, method="asymptotic").statistic
    return float(wins) / (len(first) * len(second))


def improvement_interval(first: Floats, second: Floats) -> tuple[float, float]:
    """Return its 95% score interval (Newcombe 2006), which has a width even if all seeds win."""
    found, pairs = improvement(first, second), len(first) * len(second)
    others, z = (len(first) + len(second)) / 2 - 1, stats.norm.ppf(0.975)

    def end(side: int) -> float:
        def excess(chance: float) -> float:
            spread = 1 + others * ((1 - chance) / (2 - chance) + chance / (1 + chance))
            return float(
                chance - found - side * z * (chance * (1 - chance) * spread / pairs) ** 0.5
            )

        # A chance of 0 or 1 has no spread, so it is the end only if it is what was found.
        return found if found == (side > 0) else optimize.brentq(excess, 1e-12, 1 - 1e-12)

    return end(-1), end(1)


def mean_interval(values: Floats) -> tuple[Any, Any]:
    """Return Student's 95% interval of the mean; NaN with under two seeds."""
    if len(values) < 2:
        return (np.full(values.shape[1:], np.nan)[()],) * 2
    return _student(values.mean(0), values.std(0), len(values))


def interquartile_interval(values: Floats) -> tuple[Any, Any]:
    """The same with a bootstrap's standard error. Its percentiles would be far too close."""
    if len(values) < 4:  # no seed is left out
        return mean_interval(values)
    options: dict[str, Any] = {
        "n_resamples": RESAMPLES,
        "batch": 1 + 2**22 // len(values),
        "rng": 0,
    }
    error = stats.bootstrap([values], interquartile_mean, method="basic", **options).standard_error
    return _student(interquartile_mean(values), error * math.sqrt(len(values)), len(values))


def _student(middle: Any, spread: Any, seeds: int) -> tuple[Any, Any]:
    reach = stats.t.ppf(0.975, seeds - 1) * spread / math.sqrt(seeds - 1)
    return middle - reach, middle + reach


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
