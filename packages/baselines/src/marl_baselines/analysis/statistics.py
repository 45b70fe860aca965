"""Statistics over seeds, which are always the first axis (Agarwal et al. 2021)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

Floats = NDArray[np.float64]
Range = tuple[float, float]

UNBOUNDED = (-math.inf, math.inf)
RESAMPLES = 2_000
BISECTIONS = 45  # which find an interval's end to 3e-14


def interquartile_mean(values: Floats, axis: int = 0) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)


def improvement(first: Floats, second: Floats) -> float:
    """Return the chance that a seed of `first` beats a seed of `second`. A tie counts half."""
    return float(improvements(first, [second])[0])


def improvements(first: Floats, others: Sequence[Floats]) -> Floats:
    """Return `improvement` over each of many methods: Mann and Whitney's U over its maximum."""
    ranked, pooled = np.sort(first), np.concatenate(others)
    sizes = np.array([len(other) for other in others])
    below = (ranked.searchsorted(pooled, "left") + ranked.searchsorted(pooled, "right")) / 2
    wins = np.add.reduceat(len(first) - below, sizes.cumsum() - sizes)
    return np.asarray(wins / (len(first) * sizes))


def improvement_interval(first: Floats, second: Floats) -> tuple[float, float]:
    """Return the 95% interval of `improvement`."""
    low, high = newcombe_interval(improvement(first, second), len(first), len(second))
    return float(low), float(high)


def newcombe_interval(found: Any, seeds: Any, other_seeds: Any) -> tuple[Any, Any]:
    """Return 95% score intervals (Newcombe 2006), which have a width even if all seeds win."""
    pairs, others, z = seeds * other_seeds, (seeds + other_seeds) / 2 - 1, special.ndtri(0.975)

    def end(limit: Any) -> Any:
        inside, outside = found, limit
        for _ in range(BISECTIONS):
            chance = (inside + outside) / 2
            spread = 1 + others * ((1 - chance) / (2 - chance) + chance / (1 + chance))
            fits = (chance - found) ** 2 * pairs <= z**2 * chance * (1 - chance) * spread
            inside, outside = np.where(fits, chance, inside), np.where(fits, outside, chance)
        return inside

    return end(0.0), end(1.0)


def mean_interval(values: Floats, bounds: Range = UNBOUNDED) -> tuple[Any, Any]:
    """Return Student's 95% interval of the mean, within `bounds`; NaN with under two seeds."""
    if len(values) < 2:
        return (np.full(values.shape[1:], np.nan)[()],) * 2
    return _student(values.mean(0), values.std(0), len(values), bounds)


def interquartile_interval(values: Floats, bounds: Range = UNBOUNDED) -> tuple[Any, Any]:
    """The same with a bootstrap's standard error. Its percentiles would be far too close."""
    if len(values) < 4:  # no seed is left out
        return mean_interval(values, bounds)
    options: dict[str, Any] = {
        "n_resamples": RESAMPLES,
        "batch": 1 + 2**22 // len(values),
        "rng": 0,
    }
    error = stats.bootstrap([values], interquartile_mean, method="basic", **options).standard_error
    return _student(interquartile_mean(values), error * math.sqrt(len(values)), len(values), bounds)


def _student(middle: Any, spread: Any, seeds: int, bounds: Range) -> tuple[Any, Any]:
    reach = special.stdtrit(seeds - 1, 0.975) * spread / math.sqrt(seeds - 1)
    # The true value is within the bounds, so cutting there costs no coverage.
    low, high = np.maximum(middle - reach, bounds[0]), np.minimum(middle + reach, bounds[1])
    return np.minimum(low, middle), np.maximum(high, middle)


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
