"""The two predator-prey games: their options, and how they look."""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import number, whole
from marl_arenas.core.game import MAX_AGENTS, MAX_STEPS, Game, Kernels, Ranges, returns
from marl_arenas.predators import rules
from marl_arenas.predators import world as w

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIZE = 20_000
MOST_CROWDED = 0.5  # the share of the cells that animals may start on
MOST_PIXELS, MOST_LETTERS = 600, 200  # along a side. Of a larger world, a corner is shown


class PredatorPrey(Game):
    """Predators and sheep that are born and die.

    Args:
        size: The side of the world, its walled border included.
        predators: At the start. By default, one for every 100 cells.
        sheep: At the start. By default, one for every 200 cells.
        rabbits: Their number is kept up.
        capacity: Slots for predators, which limit births. By default 16 times `predators`, but
            over 100,000 only 1.25 times.
        wall_share: Of the inner cells.
        catch_distance: Of sheep, in cells along either axis.
        predator_births: Per predator and step.
        sheep_births: Per sheep and step, while they are few.
        sheep_limit: The share of the cells at which sheep stop breeding.
    """

    kernels = Kernels(rules.reset, rules.step, rules.observe)
    crowd, reports, render_fps = True, w.COUNTS, 20
    actions, max_cycles = 9, MAX_STEPS

    def __init__(
        self,
        size: int = 150,
        predators: int | None = None,
        sheep: int | None = None,
        rabbits: int = 0,
        capacity: int | None = None,
        wall_share: float = 0.02,
        catch_distance: int = 7,
        predator_births: float = 0.006,
        sheep_births: float = 0.006,
        sheep_limit: float = 0.2,
    ) -> None:
        size = whole("size", size, 10, MAX_SIZE)
        cells = size**2
        predators = whole(
            "predators", cells // 100 if predators is None else predators, 1, MAX_AGENTS
        )
        sheep = whole("sheep", cells // 200 if sheep is None else sheep, 0, cells)
        rabbits = whole("rabbits", rabbits, 0, cells)
        if (animals := predators + sheep + rabbits) > MOST_CROWDED * (size - 2) ** 2:
            raise ValueError(f"{animals:,} animals would fill over half of a world of size {size}")
        if capacity is None:
            capacity = max(min(16 * predators, 100_000), predators + predators // 4)
        self.agents = whole("capacity", capacity, predators, MAX_AGENTS)
        margin = max(w.AHEAD, w.SIDE, whole("catch_distance", catch_distance, 1, 50))
        stride = size + 2 * margin
        # The farthest row comes first, and each runs from the predator's left to its right.
        ahead, right = np.mgrid[w.AHEAD : -1 : -1, -w.SIDE : w.SIDE + 1].reshape(2, -1)
        compass = np.array([-stride, 1, stride, -1])[:, None]
        normal = [128 + 32 * NormalDist().inv_cdf((rank + 0.5) / 256) for rank in range(256)]
        self.rules = w.Rules(
            size=size,
            margin=margin,
            stride=stride,
            wall_share=number("wall_share", wall_share, 0, 0.3),
            predators=predators,
            sheep=sheep,
            rabbits=rabbits,
            catch_distance=int(catch_distance),
            predator_births=number("predator_births", predator_births, 0, 1),
            sheep_births=number("sheep_births", sheep_births, 0, 1),
            sheep_limit=number("sheep_limit", sheep_limit, 1e-6, 1) * cells,
            phase=0,
            sight=compass * ahead + np.roll(compass, -1) * right,
            normal=np.round(normal).astype(np.uint8),
        )
        high = [1] * (len(ahead) * rules.CHANNELS) + [255] * (w.IDENTITY + 1) + [1]
        self.observed = spaces.Box(0, np.array(high, np.uint8), dtype=np.uint8)

    def ranges(self, steps: int) -> Ranges:
        return returns(0, math.inf) | {name: [0, math.inf] for name in self.reports}

    def blank(self, count: int) -> w.State:
        grid, slots = (count, self.rules.stride**2), (count, self.agents)
        return w.State(
            np.zeros(grid, np.uint8),
            np.zeros(grid, np.int32),
            np.zeros((*slots, 4), np.int32),
            np.zeros(slots),
            np.zeros((*slots, w.IDENTITY), np.uint8),
            np.zeros(slots, np.int32),
            np.zeros(slots, np.int32),
            np.zeros(slots, np.int32),
            np.zeros(slots),
            np.zeros((count, w.SPARE_GROUPS + 1), np.int64),
        )

    def info(self, state: w.State) -> dict[str, NDArray[Any]]:
        counts = dict(zip(w.COUNTS, state.counts.T.copy(), strict=False))
        return counts | {"alive": state.predators[..., w.STATUS] == w.ALIVE}

    def _corner(self, state: w.State, side: int) -> NDArray[Any]:
        """Return what stands on each cell, with one more kind for predators in a group."""
        stride, margin = self.rules.stride, self.rules.margin
        part = (slice(margin, margin + min(side, self.rules.size)),) * 2
        kinds, slots = (grid.reshape(stride, stride)[part] for grid in state[:2])
        return kinds + ((kinds == w.PREDATOR) & (state.predators[slots, w.GROUP] != w.SOLO))  # type: ignore[no-any-return]

    def text(self, state: w.State) -> str:
        return "\n".join(map("".join, np.array(list(".#srpP"))[self._corner(state, MOST_LETTERS)]))

    def picture(self, state: w.State) -> "Image":
        from marl_arenas.core import canvas as c

        kinds, counts = self._corner(state, MOST_PIXELS), state.counts
        side = len(kinds) * (MOST_PIXELS // len(kinds))
        part = "" if len(kinds) == self.rules.size else f"; the top left {len(kinds)}x{len(kinds)}"
        board = c.Canvas(side, side + 26, 1, f"step {counts[w.TIME]:,}{part}")
        colours = [c.PAPER, c.FAINT, c.GREEN, c.GOLD, c.BLUE, c.RED]
        board.paste(np.array([c.rgb(colour) for colour in colours])[kinds], side, side)
        solo = counts[w.PREDATORS] - counts[w.GROUPED]
        numbers = counts[w.SHEEP_COUNT], counts[w.RABBIT_COUNT], solo, counts[w.GROUPED]
        for at, name in enumerate(["sheep", "rabbits", "solo", "in groups"]):
            board.write(
                (at + 0.5) * side / 4, side + 13, f"{numbers[at]:,} {name}", colours[2 + at]
            )
        return board.finished()


class TigerSheepRabbit(PredatorPrey):
    """Immortal predators, with sheep and rabbits in turn, each for `phase` steps.

    By default there is a predator for every 100 cells, and in their phases a sheep for every 200
    or three rabbits for every 100.
    """

    def __init__(
        self,
        size: int = 200,
        predators: int | None = None,
        sheep: int | None = None,
        rabbits: int | None = None,
        phase: int = 500,
        wall_share: float = 0.02,
        catch_distance: int = 7,
    ) -> None:
        rabbits = 3 * whole("size", size, 10, MAX_SIZE) ** 2 // 100 if rabbits is None else rabbits
        super().__init__(size, predators, sheep, rabbits, None, wall_share, catch_distance)
        self.agents = self.rules.predators
        self.rules = self.rules._replace(phase=whole("phase", phase, 1, MAX_STEPS))
