"""Feature selection as a game (Malialis et al. 2016): each agent turns one column on or off.

All get P, the leave-one-out accuracy of the nearest neighbour on the chosen columns. With k of them
over a budget of b, they get P b / k.
"""

import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import finite_array, read_arrays, whole
from marl_arenas.core.game import Game, Kernels, Ranges, returns, see_nothing

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_ROWS, MAX_COLUMNS = 5_000, 100_000
# Features are whole multiples of a standard deviation over this. All distances are then exact, so
# taking one column out of them gives the same neighbours as starting anew.
RESOLUTION = 1_024

Floats = NDArray[np.float64]


class Rules(NamedTuple):
    columns: Floats  # [N, rows]
    labels: NDArray[np.int64]
    budget: int


class State(NamedTuple):
    chosen: NDArray[np.bool_]  # [E, N]
    accuracy: Floats  # [E]


def distances(columns: Floats) -> Floats:
    """Return squared distances between the rows, less a constant in each line."""
    found: Floats = np.square(columns).sum(0) - 2 * (columns.T @ columns)
    np.fill_diagonal(found, np.inf)
    return found


def judged(rules: Rules, apart: Floats, count: int) -> tuple[float, float]:
    """Return the accuracy and the reward. Of equally near rows, the first counts."""
    accuracy = float((rules.labels[apart.argmin(1)] == rules.labels).mean()) if count else 0.0
    return accuracy, accuracy * rules.budget / max(count, rules.budget)


def reset(rules: Rules, state: State, e: int, rng: Any) -> None:
    state.chosen[e], state.accuracy[e] = False, 0


def step(rules: Rules, state: State, e: int, rng: Any, actions: Any, rewards: Any) -> bool:
    state.chosen[e] = actions[e]
    columns = rules.columns[state.chosen[e]]
    state.accuracy[e], rewards[e] = judged(rules, distances(columns), len(columns))
    return True


class FeatureSelection(Game):
    """Give `X` [rows, columns] and class labels `y`, or an `.npz` `file` that holds both.

    Columns are standardised.
    """

    kernels = Kernels(reset, step, see_nothing, scalar=False)
    crowd, shared_reward, reports = True, True, ("features", "accuracy")
    observed, actions = spaces.Box(0, 0, (1,), np.uint8), 2

    def __init__(
        self,
        X: Any = None,
        y: Any = None,
        file: str | os.PathLike[str] | None = None,
        budget: int = 10,
    ) -> None:
        given = {"X": X, "y": y} | ({} if file is None else read_arrays(file))
        if given["X"] is None or given["y"] is None:
            raise ValueError("give X and y, or an .npz file that holds them under these names")
        data, y = finite_array("X", given["X"]).astype(float), np.asarray(given["y"])
        if data.ndim != 2 or y.shape != data.shape[:1]:
            raise ValueError(
                f"X must be [rows, columns] and y [rows], got {data.shape} and {y.shape}"
            )
        if not (3 <= len(data) <= MAX_ROWS and 1 <= data.shape[1] <= MAX_COLUMNS):
            raise ValueError(
                f"X must have 3 to {MAX_ROWS:,} rows and 1 to {MAX_COLUMNS:,} columns, "
                f"got {data.shape}"
            )
        classes, labels = np.unique(y.astype(str), return_inverse=True)
        if (y != y).any() or not 2 <= len(classes) < len(y):
            raise ValueError(
                f"y must be class labels, with none missing, but has {len(classes)} different "
                f"values in {len(y)} rows"
            )
        spread = np.where(np.ptp(data, axis=0) > 0, data.std(0), np.inf)
        columns = np.ascontiguousarray(np.round((data - data.mean(0)) / spread * RESOLUTION).T)
        self.rules = Rules(columns, labels, whole("budget", budget, 1, MAX_COLUMNS))
        self.agents = len(columns)

    def ranges(self, steps: int) -> Ranges:
        return returns(0, 1) | {"features": [0, self.agents], "accuracy": [0, 1]}

    def blank(self, count: int) -> State:
        return State(np.zeros((count, self.agents), np.bool_), np.zeros(count))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        return {"features": state.chosen.sum(1), "accuracy": state.accuracy.copy()}

    def counterfactuals(self, actions: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
        rules, found = self.rules, np.empty(actions.shape)
        for e, chosen in enumerate(actions == 1):
            apart, count = distances(rules.columns[chosen]), int(chosen.sum())
            found[e] = judged(rules, apart, count)[1]
            for agent in np.flatnonzero(others[e] != actions[e]):
                column, change = rules.columns[agent], -1 if chosen[agent] else 1
                changed = change * column * (column - 2 * column[:, None]) + apart
                found[e, agent] = judged(rules, changed, count + change)[1]
        return found

    def text(self, state: State) -> str:
        return f"{state.chosen.sum()} of {self.agents} features, accuracy {state.accuracy:.3f}"

    def picture(self, state: State) -> "Image":
        """Draw a square for each feature, row by row, in blue if it is on."""
        from marl_arenas.core import canvas as c

        width = int(np.ceil((2 * self.agents) ** 0.5))
        height = -(-self.agents // width)
        pixels = np.full((height * width, 3), 255, np.uint8)
        pixels[: self.agents] = np.where(state.chosen[:, None], c.rgb(c.BLUE), c.rgb(c.FAINT))
        board = c.Canvas(width, height, 420 / width, self.text(state))
        board.paste(pixels.reshape(height, width, 3), width, height)
        return board.finished()
