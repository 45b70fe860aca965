"""A board as people write it: lists of (row, col, level), or a text map.

.   .   .   .
.   A1  3   B2      agent 0 of level 1, a food of level 3, and agent 1 of level 2
.   .   .   .
"""

import re
from collections.abc import Iterator, Mapping
from itertools import count, islice, product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from lbforaging.checks import MAX_LEVEL, whole
from lbforaging.game import Game
from lbforaging.kernels.board import FOOD_TOTAL, FOODS_LEFT, STEP, Board

Piece = tuple[int, int, int]  # row, col, level

LONGEST_MAP = 2**22  # characters; the largest board needs a sixth of that


class Layout(NamedTuple):
    agents: list[Piece]
    foods: list[Piece]


def layout_of(board: Board) -> Layout:
    counts, *fields = (field.tolist() for field in board)
    foods = list(zip(*fields[3:], strict=True))[: counts[FOODS_LEFT]]
    return Layout(list(zip(*fields[:3], strict=True)), foods)


def lay_out(board: Board, layout: Layout) -> None:
    """Put checked pieces on a board that has room for them. Step and food total stay."""
    left = len(layout.foods)
    board.counts[FOODS_LEFT] = left
    board.rows[:], board.cols[:], board.levels[:] = np.transpose(layout.agents)
    foods = np.reshape(sorted(layout.foods), (left, 3)).T
    board.food_rows[:left], board.food_cols[:left], board.food_levels[:left] = foods


def start_from(board: Board, layout: Layout) -> None:
    lay_out(board, layout)
    board.counts[STEP] = 0
    board.counts[FOOD_TOTAL] = sum(level for _, _, level in layout.foods)


def checked_pieces(game: Game, kind: str, pieces: Any, top_level: int = MAX_LEVEL) -> list[Piece]:
    """Return pieces that lie on the board. The kernels check no bounds themselves."""
    try:
        triples = [(row, col, level) for row, col, level in pieces]
    except (TypeError, ValueError):
        raise ValueError(f"{kind}s must be a list of (row, col, level), got {pieces!r}") from None
    if kind == "agent" and len(triples) != game.rules.agents:
        raise ValueError(f"expected {game.rules.agents} agents, got {len(triples)}")
    return [
        (
            whole(f"the row of {kind} {index}", row, 0, game.rules.rows - 1),
            whole(f"the column of {kind} {index}", col, 0, game.rules.cols - 1),
            whole(f"the level of {kind} {index} at ({row}, {col})", level, 1, top_level),
        )
        for index, (row, col, level) in enumerate(triples)
    ]


def requested_layout(game: Game, options: Mapping[str, Any] | None) -> Layout | None:
    """Return the hand-made board in the options of `reset`, if there is one."""
    given = {key: options[key] for key in ("map", "agents", "foods") if options and key in options}
    if not given:
        return None
    if given.keys() not in ({"map"}, {"agents", "foods"}):
        raise ValueError(f"a board needs either map, or agents and foods, got {list(given)}")
    agents, foods = parse_map(game, given["map"]) if "map" in given else given.values()
    # Higher levels would put observations outside their space.
    agents = checked_pieces(game, "agent", agents, game.top_agent_level)
    foods = checked_pieces(game, "food", foods, game.top_food_level)
    if not 1 <= len(foods) <= game.rules.food_slots:
        raise ValueError(
            f"expected 1 to max_num_food={game.rules.food_slots} foods, got {len(foods)}"
        )
    taken = set()
    for row, col, _ in agents + foods:
        if (row, col) in taken:
            raise ValueError(f"the cell ({row}, {col}) is used twice")
        taken.add((row, col))
    return Layout(agents, foods)


def agent_names(agents: int) -> list[str]:
    """Return A to Z, then AA, AB and so on."""

    def names() -> Iterator[str]:
        for length in count(1):
            yield from map("".join, product(ascii_uppercase, repeat=length))

    return list(islice(names(), agents))


def parse_map(game: Game, text: str) -> Layout:
    if not isinstance(text, str) or len(text) > LONGEST_MAP:
        raise ValueError(f"a map is text of at most {LONGEST_MAP:,} characters, got {text!r:.60}")
    lines = [line.split() for line in text.lstrip("\ufeff").splitlines() if line.strip()]
    if len(lines) != game.rules.rows:
        raise ValueError(f"the map has {len(lines)} rows, but field_size has {game.rules.rows}")
    names = agent_names(game.rules.agents)
    agents: dict[str, Piece] = {}
    foods = []
    for row, cells in enumerate(lines):
        if len(cells) != game.rules.cols:
            raise ValueError(
                f"row {row} of the map has {len(cells)} cells, but field_size has "
                f"{game.rules.cols}; put spaces between cells"
            )
        for col, cell in enumerate(cells):
            if cell == ".":
                continue
            where = f"the map has {cell[:20]!r} at ({row}, {col})"
            if not (match := re.fullmatch(r"([A-Za-z]*)([0-9]{1,9})", cell)):
                raise ValueError(f"{where}; a cell is '.', a food's level, or an agent like 'A2'")
            name, piece = match[1].upper(), (row, col, int(match[2]))
            if not name:
                foods.append(piece)
            elif name in agents or name not in names:
                raise ValueError(f"{where}; it must have each of A to {names[-1]} once")
            else:
                agents[name] = piece
    if missing := [name for name in names if name not in agents]:
        raise ValueError(f"the map lacks agent {', '.join(missing)}")
    return Layout([agents[name] for name in names], foods)


def format_map(rows: int, cols: int, layout: Layout) -> str:
    """Return a map that `parse_map` reads back. Pieces that share a cell are joined by `+`."""
    names = agent_names(len(layout.agents)) + [""] * len(layout.foods)
    cells: dict[tuple[int, int], str] = {}
    for name, (row, col, level) in zip(names, layout.agents + layout.foods, strict=True):
        cells[row, col] = f"{cells.get((row, col), '')}+{name}{level}".lstrip("+")
    width = max(map(len, cells.values()))
    return "\n".join(
        " ".join(cells.get((row, col), ".").ljust(width) for col in range(cols)).rstrip()
        for row in range(rows)
    )
