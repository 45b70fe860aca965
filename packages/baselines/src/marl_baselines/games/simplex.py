"""The value and the optimal strategies of a zero-sum matrix game, fast enough for inner loops."""

import numpy as np
from numpy.typing import NDArray

from marl_baselines.jit import compiled, kernel

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

ATTEMPTS, PIVOTS_PER_ACTION = 60, 20
GOLDEN_RATIO = 0.6180339887498949


@compiled
def maximin(payoffs: Floats, rows: Flags, columns: Flags, x: Floats, y: Floats) -> float:
    """Solve the game among the flagged rows and columns. Fill `x` and `y`; return the value."""
    value = saddle_point(payoffs, rows, columns, x, y)
    if not np.isnan(value):
        return value
    a, b = np.flatnonzero(rows[: payoffs.shape[0]]), np.flatnonzero(columns[: payoffs.shape[1]])
    game = np.empty((len(a), len(b)))
    for i, j in np.ndindex(game.shape):
        game[i, j] = payoffs[a[i], b[j]]
    low, high = game.min(), game.max()
    if not np.isfinite(high - low):
        return np.nan
    game = (game - low) / (high - low)

    # Payoffs that nearly tie can force a tiny pivot, which ruins the result. So it is checked, and
    # if need be the method takes another path.
    x[:], y[:], least_gap = 0, 0, np.inf
    for attempt in range(ATTEMPTS):
        own, other = simplex(game, attempt)
        lower, upper = guarantees(game, own, other)
        if upper - lower < least_gap:
            least_gap, value = upper - lower, low + (lower + upper) / 2 * (high - low)
            for i in range(len(a)):
                x[a[i]] = own[i]
            for j in range(len(b)):
                y[b[j]] = other[j]
        if least_gap <= tolerance(attempt):
            return value
    raise ArithmeticError("the simplex method found no solution")


@compiled
def simplex(game: Floats, attempt: int) -> tuple[Floats, Floats]:
    """Maximise sum(w) subject to (1 + game) w <= 1 and w >= 0. Then y is w, and x the prices."""
    m, n = game.shape
    tableau, x, y = np.ones((m + 1, n + 1)), np.zeros(m), np.zeros(n)
    for i, j in np.ndindex(m, n):
        tableau[i, j], tableau[m, j] = 1 + game[i, j], -1
    labels = np.arange(n + m)  # of the columns' variables, then of the rows'; slacks are from n
    optimise(tableau, labels, attempt)
    for j in range(n):
        if labels[j] >= n:
            x[labels[j] - n] = max(0.0, tableau[m, j])
    for i in range(m):
        if labels[n + i] < n:
            y[labels[n + i]] = max(0.0, tableau[i, n])
    return x / x.sum(), y / y.sum()


@kernel
def tolerance(attempt: int) -> float:
    """Return the error allowed, as a share of the payoffs' range."""
    return min(1e-12 * 1.5**attempt, 4e-8)


@kernel
def guarantees(game: Floats, x: Floats, y: Floats) -> tuple[float, float]:
    """Return the least that `x` earns and the most that `y` concedes."""
    lower, upper = np.inf, -np.inf
    for j in range(len(y)):
        earned = 0.0
        for i in range(len(x)):
            earned += x[i] * game[i, j]
        lower = lower if earned >= lower else earned  # unlike `min`, it passes on a NaN
    for i in range(len(x)):
        conceded = 0.0
        for j in range(len(y)):
            conceded += game[i, j] * y[j]
        upper = upper if conceded <= upper else conceded
    return lower, upper


@kernel
def saddle_point(payoffs: Floats, rows: Flags, columns: Flags, x: Floats, y: Floats) -> float:
    """If pure strategies solve it, mix all that do evenly and return the value. Else NaN."""
    m, n = payoffs.shape
    x[:m], y[:n] = np.inf, -np.inf  # for now, the worst that each row and column can get
    lower, upper = -np.inf, np.inf
    for i in range(m):
        for j in range(n):
            if rows[i] and columns[j]:
                x[i], y[j] = min(x[i], payoffs[i, j]), max(y[j], payoffs[i, j])
        lower = max(lower, x[i]) if rows[i] else lower
    for j in range(n):
        upper = min(upper, y[j]) if columns[j] else upper
    if lower < upper:
        return np.nan
    share_among(x, m, lower)
    share_among(y, n, upper)
    return lower


@kernel
def share_among(scores: Floats, count: int, best: float) -> None:
    ties = 0
    for i in range(count):
        ties += scores[i] == best
    for i in range(len(scores)):
        scores[i] = 1 / ties if i < count and scores[i] == best else 0.0


@kernel
def optimise(tableau: Floats, labels: NDArray[np.int64], attempt: int) -> None:
    """Pivot to the optimum, or until it has taken too long. Each attempt favours other columns."""
    m, n = tableau.shape[0] - 1, tableau.shape[1] - 1
    slack = tolerance(attempt) / 8
    for _ in range(PIVOTS_PER_ACTION * (m + n)):
        column, steepest = -1, 0.0
        for j in range(n):
            favour = (labels[j] + 1) * attempt * GOLDEN_RATIO % 1 + 0.01
            if tableau[m, j] < -slack and tableau[m, j] * favour < steepest:
                column, steepest = j, tableau[m, j] * favour
        if column < 0:
            return
        # Of the rows that bind within the slack, take the largest pivot (Harris 1973).
        row, reach, largest = 0, np.inf, 0.0
        for i in range(m):
            if tableau[i, column] > 0:
                reach = min(reach, (max(0.0, tableau[i, n]) + slack) / tableau[i, column])
        for i in range(m):
            if tableau[i, column] > largest and tableau[i, n] <= reach * tableau[i, column]:
                row, largest = i, tableau[i, column]
        tableau[row, n] = max(0.0, tableau[row, n])
        pivot(tableau, row, column)
        labels[column], labels[n + row] = labels[n + row], labels[column]


@kernel
def pivot(tableau: Floats, row: int, column: int) -> None:
    """Exchange the variable of a row with that of a column."""
    inverse, tableau[row, column] = 1 / tableau[row, column], 1
    for j in range(tableau.shape[1]):
        tableau[row, j] *= inverse
    for i in range(tableau.shape[0]):
        if i != row:
            factor, tableau[i, column] = tableau[i, column], 0
            for j in range(tableau.shape[1]):
                tableau[i, j] -= factor * tableau[row, j]
