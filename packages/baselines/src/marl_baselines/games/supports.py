"""Nash equilibria of a two-player matrix game, by trying all pairs of supports of equal size.

Chances may be 0 within a support, so every game has such an equilibrium. A degenerate game, where
best replies tie, may have others besides.
"""

import numpy as np

from marl_baselines.games.simplex import Flags, Floats
from marl_baselines.jit import compiled, kernel

TINY = 1e-9  # on payoffs that have been scaled to between 0 and 1
SINGULAR = 1e-13


@compiled
def enumerate_supports(
    first: Floats, second: Floats, rows: Flags, columns: Flags, most: int
) -> list[tuple[Floats, Floats]]:
    """Return up to `most` equilibria among the flagged actions, the smallest supports first."""
    m, n = first.shape
    mine, theirs = scaled(first, rows, columns), scaled(second.T, columns, rows)
    system, x, y = np.empty((min(m, n) + 1, min(m, n) + 2)), np.zeros(m), np.zeros(n)
    found = [(x, y)][:0]
    for size in range(1, min(m, n) + 1):
        own = 2**size - 1
        while own < 2**m:
            other = 2**size - 1
            while other < 2**n:
                if indifferent(mine, own, other, rows, columns, system, y) and indifferent(
                    theirs, other, own, columns, rows, system, x
                ):
                    found.append((x.copy(), y.copy()))
                    if len(found) == most:
                        return found
                other = next_subset(other)
            own = next_subset(own)
    return found


@compiled
def scaled(payoffs: Floats, rows: Flags, columns: Flags) -> Floats:
    result, low, high = np.empty(payoffs.shape), np.inf, -np.inf
    for i, j in np.ndindex(payoffs.shape):
        if rows[i] and columns[j]:
            low, high = min(low, float(payoffs[i, j])), max(high, float(payoffs[i, j]))
    for i, j in np.ndindex(payoffs.shape):
        result[i, j] = (payoffs[i, j] - low) / (high - low) if high > low else 0.0
    return result


@kernel
def next_subset(bits: int) -> int:
    """Return the next larger number with as many bits set (Gosper, HAKMEM item 175)."""
    lowest = bits & -bits
    return (bits ^ (bits + lowest)) // lowest >> 2 | (bits + lowest)


@kernel
def indifferent(
    payoffs: Floats, own: int, other: int, rows: Flags, columns: Flags, system: Floats, y: Floats
) -> bool:
    """Find the mixture `y` of the columns in `other` to which the rows in `own` are best."""
    m, n = payoffs.shape
    size = 0
    for i in range(m):  # a row of the system: sum of payoff * chance - value = 0
        if own >> i & 1:
            if not rows[i]:
                return False
            at = 0
            for j in range(n):
                if other >> j & 1:
                    system[size, at], at = payoffs[i, j], at + 1
            system[size, at], system[size, at + 1], size = -1, 0, size + 1
    for at in range(size + 2):  # the last one: the chances sum to 1
        system[size, at] = at != size
    if not solve(system, size + 1):
        return False
    at = 0
    for j in range(n):
        y[j] = 0
        if other >> j & 1:
            if not columns[j] or system[at, size + 1] < -TINY:
                return False
            y[j], at = max(0.0, system[at, size + 1]), at + 1
    for i in range(m):
        earned = 0.0
        for j in range(n):
            earned += payoffs[i, j] * y[j]
        if rows[i] and earned > system[size, size + 1] + TINY:
            return False
    return True


@kernel
def solve(system: Floats, size: int) -> bool:
    """Gauss-Jordan elimination, which leaves the solution in column `size`. False if singular."""
    for column in range(size):
        best = column
        for i in range(column, size):
            best = i if abs(system[i, column]) > abs(system[best, column]) else best
        lead = system[best, column]
        if abs(lead) < SINGULAR:
            return False
        for j in range(size + 1):
            system[best, j], system[column, j] = system[column, j], system[best, j] / lead
        for i in range(size):
            factor = system[i, column] * (i != column)
            for j in range(size + 1):
                system[i, j] -= factor * system[column, j]
    return True
