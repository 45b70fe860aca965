"""Agents as objects, and what a scripted agent is shown."""

from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lbforaging.checks import MAX_LEVEL, whole

if TYPE_CHECKING:
    from lbforaging.foraging.environment import ForagingEnv


class Action(IntEnum):
    NONE = 0
    NORTH = 1
    SOUTH = 2
    WEST = 3
    EAST = 4
    LOAD = 5


class CellEntity(IntEnum):
    OUT_OF_BOUNDS = 0
    EMPTY = 1
    FOOD = 2
    AGENT = 3


class PlayerObservation(NamedTuple):
    position: tuple[int, int]  # in the observer's window
    level: int
    history: list[Action]
    reward: float | None  # None for others
    is_self: bool


class Observation(NamedTuple):
    field: NDArray[np.int32]  # food levels in the observer's window
    actions: list[Action]  # the valid ones
    players: list[PlayerObservation]  # the visible ones
    game_over: bool
    sight: int
    current_step: int


class Player:
    """One agent of an environment. Setting `position` or `level` changes the board."""

    def __init__(self, env: "ForagingEnv", index: int) -> None:
        self.env, self.index = env, index
        self.field_size = env.field_size
        self.controller: Any = None
        self.history: list[Action] = []  # what `step` chose in this episode

    @property
    def position(self) -> tuple[int, int] | None:
        board = self.env._board
        cell = int(board.rows[self.index]), int(board.cols[self.index])
        return cell if self.env._started else None

    @position.setter
    def position(self, cell: tuple[int, int]) -> None:
        row, col = cell
        row, col = whole("row", row, 0, self.env.rows - 1), whole("col", col, 0, self.env.cols - 1)
        self.env.board.rows[self.index], self.env.board.cols[self.index] = row, col

    @property
    def level(self) -> int | None:
        return int(self.env._board.levels[self.index]) if self.env._started else None

    @level.setter
    def level(self, level: int) -> None:
        self.env.board.levels[self.index] = whole("level", level, 1, MAX_LEVEL)

    @property
    def reward(self) -> float:
        """What the last step paid."""
        return float(self.env._rewards[self.index])

    @property
    def score(self) -> float:
        """What this episode has paid."""
        return float(self.env._scores[self.index])

    @property
    def name(self) -> str:
        return "Player" if self.controller is None else str(self.controller.name)

    def set_controller(self, controller: Any) -> None:
        self.controller = controller

    def step(self, obs: Observation) -> Action:
        """Ask the controller for an action, and note it in `history`."""
        action: Action = self.controller.step(obs)
        self.history.append(action)
        return action
