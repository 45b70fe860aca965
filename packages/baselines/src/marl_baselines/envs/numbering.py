"""A number for each observation, where there are finitely many, so that tables can hold them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

MOST_STATES = 2**30


class Numbering(NamedTuple):
    """Mixed-radix digits: a state is the sum of (feature - low) * place."""

    low: NDArray[np.float64]  # [N, F], over the features of a row
    high: NDArray[np.float64]
    places: NDArray[np.float64]
    states: int  # of the agent with the most

    def holds(self, rows: NDArray[Any], masked: bool) -> bool:
        """Say whether the rows [..., N, D] of agents that act are whole numbers within bounds."""
        features = rows[..., : self.low.shape[1]]
        fits = np.clip(features, self.low, self.high).round() == features
        return bool((fits.all(-1) | (masked & (rows[..., -1] == 0))).all())

    def of(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        """Map rows [..., N, D] to states [..., N]."""
        digits = np.clip(rows[..., : self.low.shape[1]], self.low, self.high) - self.low
        return np.einsum("...f,...f", digits, self.places).astype(np.int64)  # type: ignore[no-any-return]


def numbering_of(observed: Sequence[spaces.Space[Any]], spare: int) -> Numbering | None:
    """Return None if some space has fractional bounds or is too large. `spare` states follow."""
    boxes: list[Any] = [spaces.flatten_space(space) for space in observed]
    low, high, places = np.zeros((3, len(boxes), max(box.low.size for box in boxes)))
    most = 1
    for agent, (space, box) in enumerate(zip(observed, boxes, strict=True)):
        bounds = np.array([box.low, box.high], float)
        if not (np.isfinite(bounds).all() and (bounds == bounds.round()).all()):
            return None
        found, states = [], 1
        for values, radix in _digits(space):
            found += [value * states for value in values]
            if (states := states * radix) > MOST_STATES:
                return None
        low[agent, : len(found)], high[agent, : len(found)] = bounds
        places[agent, : len(found)], most = found, max(most, states)
    return Numbering(low, high, places, most + spare)


def _digits(space: Any) -> list[tuple[Sequence[int], int]]:
    """List the digits of a flattened space: what each of its columns counts, and the radix."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [digit for part in parts for digit in _digits(part)]
    if isinstance(space, spaces.Box):
        spans = (space.high.astype(float) - space.low).ravel()
        return [([1], int(span) + 1) for span in spans]
    if isinstance(space, spaces.MultiBinary):
        return [([1], 2)] * math.prod(space.shape)
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    return [(range(count), count) for count in counts]  # these are flattened to one-hot
