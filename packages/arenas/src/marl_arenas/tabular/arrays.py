"""A game of the user's own, from arrays."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from marl_arenas.core.checks import finite_array, read_arrays
from marl_arenas.tabular.game import TOLERANCE, State, Table, TabularGame

if TYPE_CHECKING:
    from PIL.Image import Image

NAMES = ("transitions", "rewards", "successors", "terminal", "start", "legal")


class ArrayGame(TabularGame):
    """Both players see the number of the state.

    Args:
        transitions: [S, A, B, S] chances. With `successors`, [S, A, B, K].
        rewards: [S, A, B, 2], one for each player; or [S, A, B], the first's in a zero-sum game.
        successors: [S, A, B, K], the states that the chances lead to.
        terminal: The numbers of the states that end the game on entry. Their rows are not read.
        start: The first state's number, by default 0; or [S] chances.
        legal: [S, 2, max(A, B)] flags. By default, all actions are.
        file: An `.npz` file that holds the others by name.
    """

    def __init__(self, file: str | os.PathLike[str] | None = None, **arrays: Any) -> None:
        arrays = ({} if file is None else read_arrays(file)) | arrays
        if strangers := arrays.keys() - NAMES:
            raise ValueError(f"unknown option {min(strangers)!r}; choose from {', '.join(NAMES)}")
        if missing := {"transitions", "rewards"} - arrays.keys():
            raise ValueError(f"a game needs {min(missing)}, as an option or in an .npz file")
        super().__init__(_table(**{name: finite_array(name, arrays[name]) for name in arrays}))

    def text(self, state: State) -> str:
        return f"state {state.scene}" + " (terminal)" * bool(self.rules.is_end[state.scene])

    def picture(self, state: State) -> "Image":
        """Draw a square for each state, with those that can come next in pale blue."""
        from marl_arenas.core import canvas as c

        table, states = self.rules, len(self.rules.starts)
        side = int(np.ceil(states**0.5))
        pixels = np.full((side * side, 3), 255, np.uint8)
        pixels[:states] = np.where(table.is_end[:, None], 120, 232)
        pixels[table.scenes[state.scene][table.chances[state.scene] > 0]] = (160, 198, 232)
        pixels[state.scene] = (31, 111, 181)
        board = c.Canvas(side, side, 320 / side, self.text(state))
        board.paste(pixels.reshape(side, side, 3), side, side)
        for number in range(states * (side <= 10)):
            row, column = divmod(number, side)
            board.box(column, row, 1, 1, None, c.PAPER)
            board.write(
                column + 0.5, row + 0.5, number, c.PAPER if number == state.scene else c.INK
            )
        return board.finished()


def _check_shape(name: str, array: NDArray[Any], *shapes: tuple[int, ...]) -> None:
    if array.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have the shape {wanted}, got {array.shape}")


def _state_numbers(name: str, array: NDArray[Any], states: int) -> NDArray[np.int64]:
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= states):
        raise ValueError(f"{name} must hold integers from 0 to {states - 1}, the states' numbers")
    return array.astype(np.int64)


def _normalised(name: str, chances: NDArray[Any], read: Any = True) -> NDArray[np.float64]:
    sums = chances.sum(-1, dtype=float)
    if (wrong := read & ((abs(sums - 1) > TOLERANCE) | (chances.min(-1) < 0))).any():
        at = tuple(np.argwhere(np.atleast_1d(wrong))[0].tolist())[: wrong.ndim]
        raise ValueError(
            f"{name}{list(at) or ''} must be chances that sum to 1, got a sum of {sums[at]:g} "
            f"and a least of {chances[at].min():g}"
        )
    return chances / np.where(read, sums, 1)[..., None]  # type: ignore[no-any-return]


def _table(
    transitions: Any,
    rewards: Any,
    successors: Any = None,
    terminal: Any = None,
    start: Any = None,
    legal: Any = None,
) -> Table:
    if transitions.ndim != 4 or not transitions.size:
        raise ValueError(f"transitions must have the shape (S, A, B, S), got {transitions.shape}")
    states, rows, columns = joint = transitions.shape[:3]
    is_end = np.zeros(states, np.bool_)
    if terminal is not None:
        is_end[_state_numbers("terminal", terminal, states)] = True
    exists = np.arange(max(rows, columns)) < np.array([[rows], [columns]])
    if legal is not None:
        _check_shape("legal", legal, (states, *exists.shape))
    legal = np.broadcast_to(
        exists if legal is None else exists & (legal != 0), (states, *exists.shape)
    )
    legal = np.where(is_end[:, None, None], exists, legal)
    if not legal.any(-1).all():
        raise ValueError(f"a player has no legal action in state {legal.any(-1).all(-1).argmin()}")

    _check_shape("rewards", rewards, (*joint, 2), joint)
    paid = rewards.astype(float)
    paid = np.stack([paid, 0 - paid], -1) if paid.ndim == 3 else paid
    # An illegal pair of actions needs no row: it then changes nothing and pays nothing.
    pairs = legal[:, 0, :rows, None] & legal[:, 1, None, :columns] & ~is_end[:, None, None]
    chances = _normalised("transitions", transitions, pairs)
    if successors is None:
        _check_shape("transitions", transitions, (*joint, states))
        width = max(1, np.count_nonzero(chances[pairs], axis=-1).max(initial=0))
        successors = np.argpartition(chances == 0, width - 1, axis=-1)[..., :width]
        successors = np.sort(successors, axis=-1)
        chances = np.take_along_axis(chances, successors, -1)
    _check_shape("successors", successors, chances.shape)
    scenes = _state_numbers("successors", successors, states)
    scenes[~pairs], paid[~pairs] = np.nonzero(~pairs)[0][:, None], 0
    chances[~pairs] = np.arange(chances.shape[-1]) == 0

    start = np.array(0) if start is None else start
    _check_shape("start", start, (), (states,))
    if not start.ndim:
        start = np.arange(states) == _state_numbers("start", start, states)
    if (start := _normalised("start", start))[is_end].any():
        raise ValueError("start gives a chance to a terminal state")
    per_outcome = np.broadcast_to(paid[..., None, :], (*scenes.shape, 2))
    fields = (
        scenes,
        chances,
        per_outcome,
        start.cumsum(),
        is_end,
        np.c_[:states],
        legal.astype(np.int8),
    )
    return Table(*(np.array(field, order="C") for field in fields))
