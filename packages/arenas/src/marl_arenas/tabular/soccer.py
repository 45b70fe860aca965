"""The soccer game of Littman 1994. A scores off the left edge, and B off the right."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import permutations, product
from typing import TYPE_CHECKING

from marl_arenas.core.checks import number
from marl_arenas.tabular.game import Outcome, Scene, State, Table, TabularGame, tabulated

if TYPE_CHECKING:
    from PIL.Image import Image

ROWS, COLUMNS = 4, 5
MOVES = [(-1, 0), (1, 0), (0, 1), (0, -1), (0, 0)]  # north, south, east, west, stand
GOALS = [{(1, -1), (2, -1)}, {(1, COLUMNS), (2, COLUMNS)}]  # of A and of B
KICK_OFF = (1, 3, 2, 1)
CELLS = list(product(range(ROWS), range(COLUMNS)))
# A state is A's row and column, B's row and column, and who has the ball.
STATES = [(*a, *b, holder) for a, b in permutations(CELLS, 2) for holder in (0, 1)]


def outcomes(state: Scene, a: int, b: int, draw_chance: float) -> Iterator[Outcome]:
    for order in ((0, 1), (1, 0)):
        places, holder, scorer = [state[:2], state[2:4]], state[4], None
        for player in order:
            down, right = MOVES[(a, b)[player]]
            target = (places[player][0] + down, places[player][1] + right)
            if target == places[1 - player]:
                holder = 1 - player
            elif player == holder and target in GOALS[player]:
                places[player], scorer = target, player
                break
            elif 0 <= target[0] < ROWS and 0 <= target[1] < COLUMNS:
                places[player] = target
        scene = (*places[0], *places[1], holder)
        if scorer is not None:
            yield 0.5, scene, (1, -1) if scorer == 0 else (-1, 1)
            continue
        yield 0.5 * (1 - draw_chance), scene, (0, 0)
        if draw_chance:
            yield 0.5 * draw_chance, (*scene, 0), (0, 0)


@cache
def _tabulated(draw_chance: float) -> tuple[Table, list[Scene]]:
    start: dict[Scene, float] = {(*KICK_OFF, holder): 0.5 for holder in (0, 1)}
    return tabulated(STATES, len(MOVES), partial(outcomes, draw_chance=draw_chance), start)


class Soccer(TabularGame):
    """`draw_chance` is the chance that a step without a goal ends the game as a draw."""

    def __init__(self, draw_chance: float = 0.0) -> None:
        table, self.scenes = _tabulated(number("draw_chance", draw_chance, 0, 1))
        super().__init__(table)

    def _caption(self, state: State) -> str:
        scene = self.scenes[state.scene]
        if len(scene) > len(STATES[0]):
            return "a draw"
        return "AB"[scene[4]] + (" scores" if self.rules.is_end[state.scene] else " has the ball")

    def text(self, state: State) -> str:
        scene = self.scenes[state.scene]
        marks = dict.fromkeys(CELLS, ".") | dict.fromkeys(GOALS[0] | GOALS[1], "|")
        marks |= {(scene[0], scene[1]): "A", (scene[2], scene[3]): "B"}
        rows = [[marks.get((r, c), " ") for c in range(-1, COLUMNS + 1)] for r in range(ROWS)]
        return "\n".join([self._caption(state), *map(" ".join, rows)])

    def picture(self, state: State) -> "Image":
        from marl_arenas.core import canvas as c

        scene = self.scenes[state.scene]
        board = c.Canvas(COLUMNS + 2.2, ROWS + 0.1, 56, self._caption(state))
        for row, column in CELLS:
            board.box(column + 1.1, row, 1, 1, c.PALE_GREEN, c.PAPER)
        for player, (pale, colour) in enumerate([(c.PALE_BLUE, c.BLUE), (c.PALE_RED, c.RED)]):
            left = 0.1 + player * (COLUMNS + 1)
            board.box(left, 1, 1, 2, pale, colour)
            board.write(left + 0.5, 0.75, f"{'AB'[player]} scores", colour, 12)
        for player, colour in enumerate((c.BLUE, c.RED)):
            y, x = scene[2 * player] + 0.5, scene[2 * player + 1] + 1.6
            board.disc(x, y, 0.32, colour)
            board.write(x, y, "AB"[player], c.PAPER, 20)
            if player == scene[4]:
                board.disc(x + (0.3 if player else -0.3), y + 0.27, 0.15, c.PAPER, c.INK)
        return board.finished()
