"""The two grid games of Hu and Wellman 2003. Both players walk to a goal, and must not collide."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import TYPE_CHECKING, ClassVar

from marl_arenas.core.checks import flag
from marl_arenas.tabular.game import Outcome, Scene, State, TabularGame, tabulated

if TYPE_CHECKING:
    from PIL.Image import Image

Cell = tuple[int, ...]  # row from the top, and column

CELLS: list[Cell] = list(product(range(3), range(3)))
MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]  # up, down, left, right
STARTS: list[Cell] = [(2, 0), (2, 2)]
UP, PRIZE, BUMP = 0, 100, -1


def moved(cell: Cell, action: int) -> Cell:
    """A move off the board is illegal, and leaves the player where it is."""
    target = (cell[0] + MOVES[action][0], cell[1] + MOVES[action][1])
    return target if target in CELLS else cell


class GridGame1(TabularGame):
    """The goals lie in opposite corners. With `random_start`, episodes start in any state."""

    goals: ClassVar[list[Cell]] = [(0, 2), (0, 0)]
    barrier = 0.0  # the chance that going up from a bottom corner fails

    def __init__(self, random_start: bool = False) -> None:
        pairs = permutations(CELLS, 2)
        states = [(*a, *b) for a, b in pairs if a != self.goals[0] and b != self.goals[1]]
        starts = states if flag("random_start", random_start) else [(*STARTS[0], *STARTS[1])]
        table, self.scenes = tabulated(
            states,
            len(MOVES),
            self.outcomes,
            dict.fromkeys(starts, 1 / len(starts)),
            lambda x, player, a: moved(cell := x[2 * player : 2 * player + 2], a) != cell,
        )
        super().__init__(table)

    def outcomes(self, state: Scene, a: int, b: int) -> Iterator[Outcome]:
        steps = product(self._steps(state[:2], a), self._steps(state[2:], b))
        for (first_chance, first), (second_chance, second) in steps:
            chance = first_chance * second_chance
            if first == second and first not in self.goals:
                yield chance, state, (BUMP, BUMP)
            else:
                paid = PRIZE * (first == self.goals[0]), PRIZE * (second == self.goals[1])
                yield chance, (*first, *second), paid

    def _steps(self, cell: Cell, action: int) -> list[tuple[float, Cell]]:
        if self.barrier and action == UP and cell in STARTS:
            return [(1 - self.barrier, moved(cell, action)), (self.barrier, cell)]
        return [(1.0, moved(cell, action))]

    def text(self, state: State) -> str:
        scene = self.scenes[state.scene]
        marks = dict.fromkeys(self.goals, "*") | {scene[:2]: "1", scene[2:]: "2"}
        return "\n".join(" ".join(marks.get((r, c), ".") for c in range(3)) for r in range(3))

    def picture(self, state: State) -> "Image":
        from marl_arenas.core import canvas as c

        scene, over = self.scenes[state.scene], self.rules.is_end[state.scene]
        board = c.Canvas(3.2, 3.1, 80, "a goal is reached" if over else "each walks to its goal")
        for row, column in CELLS:
            board.box(column + 0.1, row, 1, 1, None, c.FAINT)
        for row, column in STARTS if self.barrier else ():
            board.line((column + 0.2, row), (column + 1.0, row), fill=c.WALL, width=4)
        shared = self.goals[0] == self.goals[1]
        for player, (pale, colour) in enumerate([(c.PALE_BLUE, c.BLUE), (c.PALE_RED, c.RED)]):
            row, column = self.goals[player]
            left, width = column + 0.1 + shared * player / 2, 0.5 if shared else 1
            board.box(left, row, width, 1, pale)
            board.write(left + width / 2, row + 0.12, f"goal {player + 1}", colour, 11)
        for player, colour in enumerate((c.BLUE, c.RED)):
            y, x = scene[2 * player] + 0.55, scene[2 * player + 1] + 0.6
            x += (scene[:2] == scene[2:]) * (player - 0.5) * 0.45
            board.disc(x, y, 0.24, colour)
            board.write(x, y, player + 1, c.PAPER, 20)
        return board.finished()


class GridGame2(GridGame1):
    """There is one goal, and a barrier above each starting cell."""

    goals: ClassVar[list[Cell]] = [(0, 1), (0, 1)]
    barrier = 0.5
