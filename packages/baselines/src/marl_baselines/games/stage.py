"""Solving one matrix game. The row player's payoffs come first."""

import math
from typing import Any

import numpy as np

from marl_baselines.errors import UserError
from marl_baselines.games.simplex import Floats, maximin
from marl_baselines.games.supports import enumerate_supports

MOST_SIMPLEX_ACTIONS = 200
MOST_ENUMERATED_ACTIONS, MOST_SUPPORTS = 60, 3_000_000  # which a 12x12 game stays below


def solve_zero_sum(payoffs: Any) -> tuple[float, Floats, Floats]:
    """Return the value, and an optimal strategy of each player."""
    matrix = _matrix(payoffs)
    if max(matrix.shape) > MOST_SIMPLEX_ACTIONS:
        raise UserError(f"the limit is {MOST_SIMPLEX_ACTIONS} actions a side, got {matrix.shape}")
    x, y = map(np.empty, matrix.shape)
    return maximin(matrix, np.ones(len(x), np.bool_), np.ones(len(y), np.bool_), x, y), x, y


def equilibria(first: Any, second: Any) -> list[tuple[Floats, Floats]]:
    """Return Nash equilibria: at least one, all pure ones, and all if no best replies tie."""
    first, second = _matrix(first), _matrix(second)
    if first.shape != second.shape:
        raise UserError(f"the two payoff matrices have the shapes {first.shape} and {second.shape}")
    check_enumerable(*first.shape)
    rows, columns = (np.ones(count, np.bool_) for count in first.shape)
    found = enumerate_supports(first, second, rows, columns, MOST_SUPPORTS)
    return list({(np.concatenate(pair).round(9) + 0).tobytes(): pair for pair in found}.values())


def check_enumerable(rows: int, columns: int) -> None:
    if (
        max(rows, columns) > MOST_ENUMERATED_ACTIONS
        or math.comb(rows + columns, rows) > MOST_SUPPORTS
    ):
        raise UserError(f"a {rows}x{columns} game has too many supports to try; 12x12 is the limit")


def _matrix(payoffs: Any) -> Floats:
    try:
        matrix = np.array(payoffs, np.float64, order="C")
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise UserError(f"payoffs must be a matrix of finite numbers, got {payoffs!r:.200}")
    return matrix
