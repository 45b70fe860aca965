"""One agent's action space, as discrete choices and continuous numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.errors import UserError

MOST_OPTIONS = 2**20  # of all choices together


class ActionSpace:
    def __init__(self, name: Any, space: spaces.Space[Any]) -> None:
        self.name, self.space = name, space
        self.starts: list[int] = []  # the lowest value of each choice
        self.options: list[int] = []  # the number of values of each choice
        self.low: list[float] = []  # of each continuous number, like the next
        self.high: list[float] = []
        for leaf in self._leaves(space):
            if isinstance(leaf, spaces.Box):
                self.low += leaf.low.ravel().tolist()
                self.high += leaf.high.ravel().tolist()
                continue
            if isinstance(leaf, spaces.MultiBinary):
                counts = np.full(leaf.shape, 2).ravel()
            else:
                counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
            self.options += counts.tolist()
            self.starts += np.ravel(getattr(leaf, "start", 0 * counts)).tolist()
        if sum(self.options) > MOST_OPTIONS:
            raise UserError(f"agent {name!r} has over {MOST_OPTIONS:,} actions, which is the limit")

    def _leaves(self, space: Any) -> Iterator[Any]:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            for part in space.values() if isinstance(space, spaces.Dict) else space:
                yield from self._leaves(part)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary) or (
            isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f"
        ):
            yield space
        else:
            raise UserError(
                f"agent {self.name!r} has the actions {space}; supported are Discrete, "
                "MultiDiscrete, MultiBinary and a bounded Box of floats, also in Dicts and Tuples"
            )

    def decode(self, choices: NDArray[Any], numbers: NDArray[Any]) -> Any:
        """Return the environment's action for options counted from 0, and numbers from -1 to 1."""
        return _built(self.space, [choices, numbers])

    def encode(self, action: Any) -> tuple[list[int], list[float]]:
        """The inverse of `decode`."""
        values: tuple[list[Any], list[Any]] = [], []
        for leaf, value in zip(self._leaves(self.space), _parts(self.space, action), strict=True):
            values[isinstance(leaf, spaces.Box)].extend(np.ravel(value).tolist())
        low, span = np.array(self.low), np.subtract(self.high, self.low).clip(min=1e-30)
        choices = [value - start for value, start in zip(values[0], self.starts, strict=True)]
        return choices, (2 * (values[1] - low) / span - 1).tolist()


def _built(space: Any, left: list[NDArray[Any]]) -> Any:
    """Take an action's values off the front of the choices or the numbers that are `left`."""
    if isinstance(space, spaces.Dict):
        return {key: _built(part, left) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_built(part, left) for part in space)
    kind, size = isinstance(space, spaces.Box), int(np.prod(space.shape))
    values, left[kind] = left[kind][:size].reshape(space.shape), left[kind][size:]
    if kind:
        return stretched(values, space)
    values = (values + getattr(space, "start", 0)).astype(space.dtype)
    return int(values) if isinstance(space, spaces.Discrete) else values


def _parts(space: Any, action: Any) -> Iterator[Any]:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield action
        return
    for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
        yield from _parts(part, action[key])


def stretched(actions: NDArray[Any], space: spaces.Box) -> NDArray[Any]:
    """Map -1 to 1 onto the bounds of a space."""
    middle, reach = (space.high + space.low) / 2, (space.high - space.low) / 2
    values = np.minimum(np.maximum(middle + reach * actions, space.low), space.high)
    return np.asarray(values, space.dtype)
