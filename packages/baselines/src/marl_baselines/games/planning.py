"""Three ways to solve a zero-sum stochastic game whose model is known.

Each starts from V = 0, solves every state's stage game R + gamma P V, and so gets the next V.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from marl_baselines.errors import UserError
from marl_baselines.games.model import Model
from marl_baselines.games.replies import best_reply, checked_gamma, values_of
from marl_baselines.games.simplex import Flags, Floats, maximin
from marl_baselines.jit import compiled


class Solution(NamedTuple):
    values: Floats  # [S], to the row player
    strategies: Floats  # [2, S, max(A, B)]: optimal in the stage games of those values
    converged: bool
    changes: list[float]  # the largest change of a value in each iteration
    cycle: tuple[Floats, ...] = ()  # the values that keep coming back, if it went in circles


def shapley(
    model: Model, gamma: float, *, tolerance: float = 1e-8, max_iterations: int = 1_000_000
) -> Solution:
    """Value iteration (Shapley 1953): the stage games' values. It always converges.

    After a change of d, the error is at most gamma d / (1 - gamma).
    """
    return _iterate(model, gamma, tolerance, max_iterations, lambda values, strategies: values)


def hoffman_karp(
    model: Model, gamma: float, *, tolerance: float = 1e-8, max_iterations: int = 100_000
) -> Solution:
    """Hoffman and Karp 1966: what the row's strategy guarantees. It converges from below."""

    def guaranteed(values: Floats, strategies: Floats) -> Floats:
        return -best_reply(model, strategies[0], 0, gamma).values

    return _iterate(model, gamma, tolerance, max_iterations, guaranteed)


def pollatschek_avi_itzhak(
    model: Model, gamma: float, *, tolerance: float = 1e-8, max_iterations: int = 200
) -> Solution:
    """Pollatschek and Avi-Itzhak 1969: what the two strategies earn against each other.

    This is Newton's method, which is fast where it converges. Check `converged` and `cycle`.
    """

    def earned(values: Floats, strategies: Floats) -> Floats:
        return values_of(model, strategies, gamma)[0]  # type: ignore[no-any-return]

    return _iterate(model, gamma, tolerance, max_iterations, earned, may_cycle=True)


def exploitability(model: Model, strategy: Any, seat: int, gamma: float) -> float:
    """Return how much less than an optimal one a strategy guarantees from the start."""
    hostile = model.zero_sum(seat)
    worst = -best_reply(hostile, strategy, seat, gamma).values
    safe = (1 - 2 * seat) * hoffman_karp(hostile, gamma).values
    return float((safe - worst) @ model.start)


def _iterate(
    model: Model,
    gamma: float,
    tolerance: float,
    max_iterations: int,
    improve: Callable[[Floats, Floats], Floats],
    may_cycle: bool = False,
) -> Solution:
    if not np.allclose(model.payoffs[0], -model.payoffs[1], rtol=1e-9, atol=1e-12):
        raise UserError(
            "planning needs a zero-sum game, and the rewards of this one do not cancel; "
            "model.zero_sum(seat) gives what one player can guarantee"
        )
    if not tolerance > 0 or max_iterations < 1:
        raise UserError(
            f"tolerance and max_iterations must be positive, got {tolerance}, {max_iterations}"
        )
    values, gamma = np.zeros(len(model.start)), checked_gamma(gamma)
    changes: list[float] = []
    past: list[Floats] = []
    cycle: tuple[Floats, ...] = ()
    converged = False
    while not (converged or cycle) and len(changes) < max_iterations:
        before, values = values, improve(*_solve_all(model.stage_games(values, gamma), model.legal))
        changes.append(float(np.abs(values - before).max()))
        rounding = 1e-12 * np.abs(values).max()  # with large rewards, it outweighs the tolerance
        converged = bool(changes[-1] < max(tolerance, rounding))
        if may_cycle and not converged:
            again = [at for at, x in enumerate(past) if np.abs(values - x).max() <= 100 * rounding]
            cycle = tuple(past[again[-1] :]) if again else ()
            past.append(values)
    strategies = _solve_all(model.stage_games(values, gamma), model.legal)[1]
    return Solution(values, strategies, converged, changes, cycle)


@compiled
def _solve_all(games: Floats, legal: Flags) -> tuple[Floats, Floats]:
    values, strategies = np.empty(len(games)), np.zeros((2, len(games), legal.shape[2]))
    for s in range(len(games)):
        values[s] = maximin(games[s], legal[s, 0], legal[s, 1], strategies[0, s], strategies[1, s])
    return values, strategies
