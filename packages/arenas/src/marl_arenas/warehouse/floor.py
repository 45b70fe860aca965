"""The warehouse's floor plan, from numbers or from text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_arenas.core.checks import whole

OUTSIDE, RACK, HIGHWAY, GOAL = range(4)  # a shelf starts on each rack, and can stand on no other
LETTERS = {"x": RACK, ".": HIGHWAY, "g": GOAL}
MAX_SIDE = 256

Plan = NDArray[np.uint8]  # [height, width]


def regular_plan(shelf_rows: int, shelf_columns: int, column_height: int) -> Plan:
    """Return blocks of racks, two cells wide, between highways. Two goals lie at the bottom."""
    rows = whole("shelf_rows", shelf_rows, 1, MAX_SIDE)
    columns = whole("shelf_columns", shelf_columns, 1, (MAX_SIDE - 1) // 3)
    period = whole("column_height", column_height, 1, MAX_SIDE) + 1
    if columns % 2 == 0:
        raise ValueError(f"shelf_columns must be odd, so that one is in the middle, got {columns}")
    height, width = rows * period + 2, 3 * columns + 1
    if height > MAX_SIDE:
        raise ValueError(
            f"shelf_rows={rows} and column_height={period - 1} make a floor of {height:,} rows; "
            f"the limit is {MAX_SIDE}"
        )
    plan = np.full((height, width), RACK, np.uint8)
    plan[::period] = plan[-1] = plan[:, ::3] = HIGHWAY
    middle = slice(width // 2 - 1, width // 2 + 1)
    plan[-period - 1 :, middle] = HIGHWAY  # room to queue for the goals
    plan[-1, middle] = GOAL
    return plan


def parsed_plan(layout: Any) -> Plan:
    """Read lines of `x` (a shelf), `.` (highway) and `g` (a goal). Case and blanks are ignored."""
    if not isinstance(layout, str):
        raise ValueError(f"layout must be text, with a line for each row, got {layout!r:.100}")
    rows = ["".join(line.lower().split()) for line in layout.strip().splitlines()]
    letters, widths = set("".join(rows)), sorted({len(row) for row in rows})
    if unknown := letters - LETTERS.keys():
        raise ValueError(f"layout may hold only x, . and g, got {min(unknown)!r}")
    if "g" not in letters:
        raise ValueError("layout needs a goal, g")
    if len(widths) > 1:
        raise ValueError(f"layout must be a rectangle, got rows of {widths[0]} and {widths[-1]}")
    if max(len(rows), widths[0]) > MAX_SIDE:
        raise ValueError(f"layout is {len(rows):,}x{widths[0]:,}; the limit is {MAX_SIDE} a side")
    return np.array([[LETTERS[letter] for letter in row] for row in rows], np.uint8)
