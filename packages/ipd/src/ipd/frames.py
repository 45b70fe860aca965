"""Pictures and text of a match: the payoffs, the latest rounds and the scores."""

import re
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ipd.game import Game
from ipd.rules import Match, recalled

WIDTH, MARGIN, LABELS, CELL_HEIGHT, TILE = 560, 16, 96, 40, 22
MOST_ACTIONS, MOST_ROUNDS = 5, 16  # that a picture has room for
INK, FAINT, LATEST = "#222222", "#d9d9d9", "#fff2b3"
PLAYERS = ("#0b62a4", "#b4451a")
ACTIONS = ("#bfe3c0", "#f3b8b1", "#c5d4f2", "#ead7a2", "#dcc6e8")


def _past(game: Game, match: Match) -> list[tuple[int, int]]:
    """Return the latest joint actions, the earliest first."""
    flat = recalled(game, match, min(match.rounds, game.kept, MOST_ROUNDS))
    return list(zip(flat[::2], flat[1::2], strict=True))[::-1]


def _heading(game: Game, match: Match) -> str:
    words = re.sub(r"(?<=.)([A-Z])", r" \1", game.preset).capitalize().replace("ers d", "er's d")
    against = f" against {game.opponent}" if game.opponent else ""
    return f"{words}{against}, round {match.rounds}"


def _symbols(game: Game) -> list[str]:
    initials = [name[0].upper() for name in game.action_names]
    return initials if len(set(initials)) == len(initials) else list(map(str, range(len(initials))))


def text(game: Game, match: Match) -> str:
    past, symbols = _past(game, match), _symbols(game)
    lines = [_heading(game, match)]
    for seat, score in enumerate((match.row_score, match.column_score)):
        played = " ".join(symbols[joint[seat]] for joint in past)
        lines.append(f"{('row', 'column')[seat]:<6} {score:>8g}  {played}".rstrip())
    return "\n".join(lines)


@cache
def _font(size: int) -> Any:
    font: Any = ImageFont.load_default(size)
    font.getmask2 = lru_cache(1_024)(font.getmask2)  # frames repeat their words
    return font


def frame(game: Game, match: Match) -> NDArray[np.uint8]:
    rows, columns = (min(count, MOST_ACTIONS) for count in game.actions)
    top = 52 + CELL_HEIGHT * (rows + 1)  # of the history
    image = Image.new("RGB", (WIDTH, top + 2 * TILE + 2 * MARGIN + 8), "white")
    draw, past, symbols = ImageDraw.Draw(image), _past(game, match), _symbols(game)

    def write(
        x: float, y: float, words: str, fill: str = INK, anchor: str = "mm", size: int = 14
    ) -> None:
        draw.text((x, y), words, fill, _font(size), anchor)

    write(MARGIN, 24, _heading(game, match), anchor="lm", size=17)
    # A large game shows the part of its matrix around the latest joint action.
    latest = past[-1] if past else (-1, -1)
    first_row, first_column = (
        min(max(0, action - 2), count - shown)
        for action, count, shown in zip(latest, game.actions, (rows, columns), strict=True)
    )
    cell = (WIDTH - 2 * MARGIN - LABELS) // columns
    for column in range(columns):
        name = game.action_names[first_column + column]
        write(MARGIN + LABELS + (column + 0.5) * cell, 62, name, PLAYERS[1])
    for row in range(rows):
        y = 44 + CELL_HEIGHT * (row + 1)
        write(MARGIN, y + CELL_HEIGHT / 2, game.action_names[first_row + row], PLAYERS[0], "lm")
        for column in range(columns):
            x, joint = MARGIN + LABELS + column * cell, (first_row + row, first_column + column)
            draw.rectangle(
                (x, y, x + cell, y + CELL_HEIGHT), LATEST if joint == latest else None, FAINT
            )
            for seat, side in enumerate((-8, 8)):  # the row's payoff lower left, as is the custom
                payoff = f"{game.payoffs[seat][joint]:.3g}"
                write(x + cell / 2 + side, y + CELL_HEIGHT / 2 - side, payoff, PLAYERS[seat])

    for seat, score in enumerate((match.row_score, match.column_score)):
        y = top + MARGIN + seat * (TILE + 4)
        write(MARGIN, y + TILE / 2, ("row", "column")[seat], PLAYERS[seat], "lm")
        write(WIDTH - MARGIN, y + TILE / 2, f"{score:.6g}", PLAYERS[seat], "rm")
        for at, joint in enumerate(past):
            x = MARGIN + LABELS + at * (TILE + 1)
            draw.rectangle((x, y, x + TILE - 1, y + TILE), ACTIONS[joint[seat] % len(ACTIONS)])
            write(x + TILE / 2, y + TILE / 2, symbols[joint[seat]], size=12)
    return np.array(image)
