"""What fixed strategies are worth, and the best that can be done against them.

A strategy is [S, max(A, B)] chances. Each of these is a decision process of one player, which is
iterated until its values are exact to about twelve digits.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from marl_baselines.errors import UserError
from marl_baselines.games.model import Model
from marl_baselines.games.simplex import Floats

MOST_GAMMA = 0.9999
PRECISION = 1e-13


class Reply(NamedTuple):
    values: Floats  # [S], to the player who replies
    strategy: Floats


def best_reply(model: Model, strategy: Any, seat: int, gamma: float) -> Reply:
    """Return the other player's best reply to the strategy of the player in `seat`."""
    states, *counts = model.shape
    chances = _checked(model, strategy, seat)
    weights = chances[:, None] if seat else chances[..., None]
    choices = np.arange(states * counts[1 - seat]).reshape(states, -1)
    choices = choices[..., None] if seat else choices[:, None]
    legal = model.legal[:, 1 - seat, : counts[1 - seat]]
    q = _optimal(model, 1 - seat, weights, choices, legal, gamma)
    return Reply(q.max(1), np.eye(max(counts))[q.argmax(1)])


def values_of(model: Model, strategies: Any, gamma: float) -> Floats:
    """Return each player's values [2, S], when they play `strategies` [2, S, max(A, B)]."""
    x, y = (_checked(model, strategies[seat], seat) for seat in (0, 1))
    weights, choices = x[..., None] * y[:, None], np.arange(len(x))[:, None, None]
    always = np.ones((len(x), 1), np.bool_)
    return np.array(
        [_optimal(model, seat, weights, choices, always, gamma)[:, 0] for seat in (0, 1)]
    )


def deviation_gains(model: Model, strategies: Any, gamma: float) -> Floats:
    """Return what each player gains from the start by its best reply. 0 and 0 in an equilibrium."""
    best = [best_reply(model, strategies[other], other, gamma).values for other in (1, 0)]
    return (best - values_of(model, strategies, gamma)) @ model.start


def friend_values(model: Model, seat: int, gamma: float) -> Floats:
    """Return a player's values [S] if the other does all that it can to help."""
    states, rows, columns = model.shape
    legal = model.legal[:, 0, :rows, None] & model.legal[:, 1, None, :columns]
    choices = np.arange(legal.size).reshape(legal.shape)
    return _optimal(model, seat, 1.0, choices, legal.reshape(states, -1), gamma).max(1)  # type: ignore[no-any-return]


def checked_gamma(gamma: float) -> float:
    if not 0 <= gamma <= MOST_GAMMA:
        raise UserError(f"gamma must be from 0 to {MOST_GAMMA}, got {gamma!r}")
    return gamma


def _checked(model: Model, strategy: Any, seat: int) -> Floats:
    if seat not in (0, 1):
        raise UserError(f"seat is 0 for the row player or 1 for the column player, got {seat!r}")
    chances, legal = np.asarray(strategy, float), model.legal[:, seat]
    if chances.shape != legal.shape:
        raise UserError(f"a strategy must have the shape {legal.shape}, got {chances.shape}")
    sound = (abs(chances.sum(1) - 1) < 1e-6) & (chances >= 0).all(1) & ~(chances * ~legal).any(1)
    if not sound.all():
        raise UserError(
            f"a strategy gives legal actions chances that sum to 1; in state {sound.argmin()} "
            f"it has {chances[sound.argmin()].tolist()}"
        )
    return chances[:, : model.shape[1 + seat]]


def _optimal(
    model: Model, seat: int, weights: Any, choices: Any, legal: Any, gamma: float
) -> Floats:
    """Return Q [S, choices] of a player, where a choice is a weighted sum of joint actions."""
    weights, choices = (np.broadcast_to(x, model.shape).ravel() for x in (weights, choices))
    used = np.flatnonzero(weights)
    mixing = sparse.csr_array((weights[used], (choices[used], used)), (legal.size, len(weights)))
    moves = checked_gamma(gamma) * (mixing @ model.transitions)
    paid = np.where(legal.ravel(), mixing @ model.payoffs[seat].ravel(), -np.inf)
    values, scale = np.zeros(len(legal)), np.abs(model.payoffs[seat]).max() / (1 - gamma)
    while True:
        q = (paid + moves @ values).reshape(legal.shape)
        values, before = np.ascontiguousarray(q.T).max(0), values
        if not np.abs(values - before).max() > scale * max(PRECISION * (1 - gamma), 1e-15):
            return q  # type: ignore[no-any-return]
