"""The warehouse's options, and how it looks."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import one_of, whole
from marl_arenas.core.game import MAX_STEPS, Game, Kernels, Ranges, returns
from marl_arenas.core.seeding import checked_seed
from marl_arenas.warehouse import floor, rules
from marl_arenas.warehouse import world as w
from marl_arenas.warehouse.scripts import ShortestPath

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_ROBOTS, MAX_SENSOR_RANGE = 1_000, 20
REQUESTS_PER_ROBOT = {"easy": 2, "normal": 1, "hard": 0.5}
REWARD_TYPES = {"individual": w.INDIVIDUAL, "global": w.GLOBAL, "two_stage": w.TWO_STAGE}
DIRECTIONS = ((0, -1), (0, 1), (-1, 0), (1, 0))  # (x, y), by heading
CELL_PIXELS, MOST_PIXELS, LEAST_PIXELS = 40, 720, 240


class Warehouse(Game):
    """Robots carry requested shelves to the goals, and set them down again on a free rack.

    Args:
        shelf_rows: Rows of blocks of shelves.
        shelf_columns: Columns of blocks, an odd number. A block is two shelves wide.
        column_height: The length of a block, in shelves.
        layout: In place of those three, lines of `x` (a shelf), `.` (highway) and `g` (a goal).
        n_agents: The number of robots.
        difficulty: `easy`, `normal` or `hard`, for 2, 1 or half a request per robot.
        request_queue_size: In place of `difficulty`, how many shelves are requested at a time.
        sensor_range: How many cells a robot sees in each direction.
        reward_type: A delivery pays 1 to its carrier (`individual`) or to all (`global`). With
            `two_stage` the carrier gets a half, and the other half for setting the shelf down.
        max_inactivity_steps: An episode terminates after so many steps without a delivery.
    """

    kernels = Kernels(rules.reset, rules.step, rules.observe)
    actions, max_cycles, render_fps = 5, 500, 10

    def __init__(
        self,
        shelf_rows: int = 1,
        shelf_columns: int = 3,
        column_height: int = 8,
        layout: str | None = None,
        n_agents: int = 2,
        difficulty: str = "normal",
        request_queue_size: int | None = None,
        sensor_range: int = 1,
        reward_type: str = "individual",
        max_inactivity_steps: int | None = None,
    ) -> None:
        regular = floor.regular_plan(shelf_rows, shelf_columns, column_height)
        self.plan = plan = regular if layout is None else floor.parsed_plan(layout)
        if (shelves := int(np.count_nonzero(plan == floor.RACK))) < 2:
            source = "shelf_rows and shelf_columns give" if layout is None else "layout has"
            raise ValueError(f"a warehouse needs at least 2 shelves, and {source} {shelves}")
        self.agents = whole("n_agents", n_agents, 1, min(MAX_ROBOTS, plan.size))
        each = REQUESTS_PER_ROBOT[one_of("difficulty", difficulty, REQUESTS_PER_ROBOT)]
        if request_queue_size is None:
            request_queue_size = min(max(1, int(each * self.agents)), shelves - 1)
        # A delivery requests another shelf, so one must be left.
        requests = whole("request_queue_size", request_queue_size, 1, shelves - 1)
        if max_inactivity_steps is not None:
            max_inactivity_steps = whole("max_inactivity_steps", max_inactivity_steps, 1, MAX_STEPS)
        reach = whole("sensor_range", sensor_range, 0, MAX_SENSOR_RANGE)
        margin = max(1, reach)
        padded = np.pad(plan, margin, constant_values=floor.OUTSIDE)
        self.rules = w.Rules(
            agents=self.agents,
            requests=requests,
            reward_type=REWARD_TYPES[one_of("reward_type", reward_type, REWARD_TYPES)],
            max_inactivity=max_inactivity_steps or 0,
            sensor_range=reach,
            height=plan.shape[0],
            width=plan.shape[1],
            margin=margin,
            stride=padded.shape[1],
            floor=padded.ravel(),
            goals=np.flatnonzero(padded == floor.GOAL),
            ahead=np.array([x + y * padded.shape[1] for x, y in DIRECTIONS], np.int64),
        )
        size = rules.OWN_FEATURES + rules.CELL_FEATURES * (2 * reach + 1) ** 2
        # Unbounded as in `rware`, so that a learner scales both alike.
        self.observed = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.shared_reward = self.rules.reward_type == w.GLOBAL
        self.declared = {"teams": [0] * self.agents, "groups": [0] * self.agents}

    def ranges(self, steps: int) -> Ranges:
        return returns(0, math.inf)

    def blank(self, count: int) -> w.State:
        grid, robots = (count, len(self.rules.floor)), (count, self.agents)
        return w.State(
            shelves=np.zeros(grid, np.uint8),
            occupant=np.full(grid, w.NOBODY, np.int16),
            cell=np.full(robots, self.rules.goals[0], np.int64),  # on the floor, even unreset
            heading=np.zeros(robots, np.int64),
            loaded=np.zeros(robots, np.bool_),
            has_delivered=np.zeros(robots, np.bool_),
            target=np.zeros(robots, np.int64),
            queue=np.zeros(robots, np.int64),
            cargo=np.zeros(robots, np.uint8),
            deliveries=np.zeros(count, np.int64),
            inactivity=np.zeros(count, np.int64),
        )

    def scripts(self, seed: int) -> dict[str, Any]:
        return {"shortest-path": ShortestPath(self.rules, checked_seed(seed))}

    def unpadded(self, grid: NDArray[Any]) -> NDArray[Any]:
        """Return a view [height, width] of one slot's flat grid."""
        inner = slice(self.rules.margin, -self.rules.margin)
        return grid.reshape(-1, self.rules.stride)[inner, inner]

    def text(self, state: w.State) -> str:
        """Two letters a cell: a shelf `x`, a requested one `R` or the floor, and then a robot."""
        shelves, robots = self.unpadded(state.shelves), self.unpadded(state.occupant)
        ground = np.array(list(" _.g"))[self.plan]
        below = np.where(shelves, np.array(list(" xR"))[shelves], ground)
        arrows = np.array(list("^v<>nuCD"))[state.heading + 4 * state.loaded]
        cells = np.char.add(below, np.where(robots == w.NOBODY, " ", arrows[robots]))
        return "\n".join([f"{state.deliveries} delivered", *map("".join, cells)])

    def picture(self, state: w.State) -> "Image":
        """Requested shelves are gold and goals green. A loaded robot is red, and others blue."""
        from marl_arenas.core import canvas as c

        height, width = self.plan.shape
        unit = min(CELL_PIXELS, MOST_PIXELS // max(height, width))
        board = c.Canvas(
            max(width, LEAST_PIXELS / unit), height, unit, f"{state.deliveries} delivered"
        )
        grounds = {floor.RACK: c.PAPER, floor.HIGHWAY: "#f1f1f1", floor.GOAL: c.GREEN}
        for (y, x), shelf in np.ndenumerate(self.unpadded(state.shelves)):
            board.box(x, y, 1, 1, grounds[int(self.plan[y, x])], c.FAINT if unit > 8 else None)
            if shelf != w.EMPTY:
                board.tile(x + 0.5, y + 0.5, 0.84, c.GOLD if shelf == w.REQUESTED else "#b4c3d3")
        for cell, heading, loaded in zip(state.cell, state.heading, state.loaded, strict=True):
            y, x = np.array(divmod(cell, self.rules.stride)) - self.rules.margin + 0.5
            dx, dy = DIRECTIONS[heading]
            board.disc(x, y, 0.34, c.RED if loaded else c.BLUE, c.PAPER if unit > 8 else None)
            arrow = (0.23, 0), (-0.15, 0.16), (-0.06, 0), (-0.15, -0.16)  # (ahead, aside)
            corners = ((x + a * dx - b * dy, y + a * dy + b * dx) for a, b in arrow)
            board.polygon(*corners, fill=c.PAPER)
        return board.finished()
