"""The three junctions of Sukhbaatar et al. 2016."""

from itertools import pairwise
from typing import NamedTuple

Cell = tuple[int, int]


class Level(NamedTuple):
    size: int
    corners: list[list[list[Cell]]]  # for each entry and each route from it
    rotations: int  # of those entries around the centre, themselves included
    steps: int
    # The last of each pair holds unless there is a curriculum, which goes from one to the other.
    cars: tuple[int, int]
    arrivals: tuple[float, float]
    episodes: tuple[int, int]

    def routes(self) -> list[list[list[Cell]]]:
        """Return, for each entry, every cell of each of its routes."""
        entries, found = [[_walked(route) for route in entry] for entry in self.corners], []
        for _ in range(self.rotations):
            found += entries
            entries = [[[(c, self.size - 1 - r) for r, c in x] for x in entry] for entry in entries]
        return found


def _walked(corners: list[Cell]) -> list[Cell]:
    cells = corners[:1]
    for (row, column), (to_row, to_column) in pairwise(corners):
        down, right, length = (
            to_row - row,
            to_column - column,
            abs(to_row - row + to_column - column),
        )
        cells += [
            (row + down * x // length, column + right * x // length) for x in range(1, length + 1)
        ]
    return cells


_EASY = [
    [[(0, 3), (6, 3)], [(0, 3), (3, 3), (3, 6)]],
    [[(3, 0), (3, 6)], [(3, 0), (3, 3), (6, 3)]],
]
_MEDIUM = [[[(0, 6), (13, 6)], [(0, 6), (6, 6), (6, 0)], [(0, 6), (7, 6), (7, 13)]]]
_HARD = [
    [
        [(5, 0), (5, 5), (0, 5)],
        [(5, 0), (5, 13), (0, 13)],
        [(5, 0), (5, 17)],
        [(5, 0), (5, 4), (13, 4), (13, 17)],
        [(5, 0), (5, 12), (17, 12)],
        [(5, 0), (5, 4), (17, 4)],
        [(5, 0), (5, 4), (12, 4), (12, 0)],
    ],
    [
        [(0, 4), (4, 4), (4, 0)],
        [(0, 4), (12, 4), (12, 0)],
        [(0, 4), (17, 4)],
        [(0, 4), (5, 4), (5, 12), (17, 12)],
        [(0, 4), (13, 4), (13, 17)],
        [(0, 4), (5, 4), (5, 17)],
        [(0, 4), (5, 4), (5, 13), (0, 13)],
    ],
]
LEVELS = {
    "easy": Level(7, _EASY, 1, 20, (3, 5), (0.1, 0.3), (1_000, 4_000)),
    "medium": Level(14, _MEDIUM, 4, 40, (10, 10), (0.05, 0.2), (10_000, 20_000)),
    "hard": Level(18, _HARD, 4, 40, (20, 20), (0.025, 0.1), (10_000, 20_000)),
}
