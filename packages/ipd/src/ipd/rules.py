"""The rules, as arithmetic that serves Python's numbers for one game and arrays for a batch."""

from typing import Any, NamedTuple

from ipd.game import Game
from ipd.scripts import SCRIPTS
from ipd.seeding import mixed

SCRIPT_COIN, ROW_NOISE, COLUMN_NOISE, STOP = 1, 2, 3, 4  # the draws of a round
DRAWS = 4


class Match(NamedTuple):
    key: Any  # 64 bits, from which this episode's draws and the next key follow
    rounds: Any  # played so far; in a batch it and the key are unsigned
    row_history: Any  # digits in `game.base`, the latest lowest: 0 for none, or 1 + the action
    column_history: Any
    row_defected: Any  # 1 if the row player has ever played action 1
    row_score: Any
    column_score: Any


def started(key: Any) -> Match:
    """Return the episode that follows the one with this key."""
    return Match(mixed(key, 0), 0, 0, 0, 0, 0.0, 0.0)


def play(game: Game, match: Match, row: Any, column: Any) -> tuple[Match, Any, Any, Any]:
    """Play a round. Return the match after it, both payoffs, and whether it has terminated."""
    key, rounds, row_history, column_history, row_defected, row_score, column_score = match
    if game.opponent:
        own, other = column_history % game.base // 2, row_history % game.base // 2
        coin = (_uniform(match, SCRIPT_COIN) < 0.5) * 1
        column = SCRIPTS[game.opponent](own, other, row_defected, coin)
    if game.noise:
        row = _slipped(row, game.actions[0], game.noise, _uniform(match, ROW_NOISE))
        column = _slipped(column, game.actions[1], game.noise, _uniform(match, COLUMN_NOISE))
    row_payoff, column_payoff = game.rows[row, column], game.columns[row, column]
    span = game.base**game.kept
    after = Match(
        key,
        rounds + 1,
        (row_history * game.base + row + 1) % span,
        (column_history * game.base + column + 1) % span,
        row_defected | (row == 1),
        row_score + row_payoff,
        column_score + column_payoff,
    )
    stopped = _uniform(match, STOP) < game.stop_chance if game.stop_chance else False
    return after, row_payoff, column_payoff, stopped


def recalled(game: Game, match: Match, rounds: int) -> list[Any]:
    """Return the row's and the column's action of each past round, the latest first; -1 if none."""
    histories = match.row_history, match.column_history
    return [past // game.base**ago % game.base - 1 for ago in range(rounds) for past in histories]


def _uniform(match: Match, draw: int) -> Any:
    return (mixed(match.key, match.rounds * DRAWS + draw) >> 11) * 2.0**-53


def _slipped(action: Any, actions: int, noise: float, drawn: Any) -> Any:
    """Below `noise`, the draw also picks which of the other actions is played."""
    slips = drawn < noise
    shift = slips * (1 + drawn / noise * (actions - 1) // 1)
    return (action + (int(shift) if isinstance(shift, float) else shift.astype(int))) % actions
