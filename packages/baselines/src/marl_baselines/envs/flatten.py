"""One agent's observation as a row of numbers, in the order of `gymnasium.spaces.flatten`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_baselines.errors import UserError

OBSERVATION = "observation"  # beside the action mask, in PettingZoo's dicts


class Part(NamedTuple):
    path: tuple[Any, ...]  # the keys that lead to it
    columns: slice
    space: Any
    digits: list[tuple[int, int, int]]  # of a one-hot part: first column, lowest value, count


class Flattener:
    """It also notes where observations depart from their space."""

    def __init__(self, name: Any, space: spaces.Space[Any]) -> None:
        self.name, self.space, self.size = name, space, 0
        self.parts: list[Part] = []
        for path, leaf in self._leaves(space, ()):
            first, self.size = self.size, self.size + spaces.flatdim(leaf)
            digits = []
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                counts = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
                each = first + counts.cumsum() - counts, np.ravel(leaf.start), counts
                digits = list(zip(*(x.tolist() for x in each), strict=True))
            self.parts.append(Part(path, slice(first, self.size), leaf, digits))
        self._usual: Any = None  # the type and shape of an array that has passed all checks
        self.outside = ""  # a discrete value that its space lacks
        self.types: dict[int, np.dtype[Any]] = {}  # that hold the other parts, by first column

    def _leaves(self, space: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
                yield from self._leaves(part, (*path, key))
        elif isinstance(
            space, spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete
        ):
            yield path, space
        else:
            raise UserError(
                f"agent {self.name!r} observes a {type(space).__name__} space; supported are "
                "Gymnasium's Box, Discrete, MultiBinary and MultiDiscrete, also in Dicts and Tuples"
            )

    def write(self, row: NDArray[np.float32], obs: Any) -> None:
        """Fill a row of zeros."""
        if type(obs) is np.ndarray and (obs.dtype, obs.shape) == self._usual:
            row[: self.size] = obs.ravel()
            return
        if isinstance(obs, Mapping) and not (
            isinstance(self.space, spaces.Dict) and OBSERVATION in self.space.spaces
        ):
            obs = obs.get(OBSERVATION, obs)
        try:
            for part in self.parts:
                value = obs
                for key in part.path:
                    value = value[key]
                self._write_part(row, part, np.ravel(value))
            if isinstance(self.space, spaces.Box) and type(obs) is np.ndarray:
                self._usual = obs.dtype, obs.shape
        except UserError:
            raise
        except (LookupError, TypeError, ValueError):
            raise UserError(
                f"agent {self.name!r} observes {self.space!r:.300}, but got {obs!r:.300}"
            ) from None

    def _write_part(self, row: NDArray[np.float32], part: Part, values: NDArray[Any]) -> None:
        _, columns, space, digits = part
        if values.dtype.kind not in "biuf":
            raise TypeError
        if len(values) != (size := len(digits) or columns.stop - columns.start):
            raise UserError(f"agent {self.name!r} observes {size} numbers, got {len(values)}")
        if not digits:
            row[columns] = values
            if (known := self.types.setdefault(columns.start, values.dtype)) != values.dtype:
                self.types[columns.start] = np.result_type(known, values.dtype)
            return
        for (first, lowest, count), value in zip(digits, values.tolist(), strict=True):
            if (index := int(value) - lowest) != value - lowest:
                raise ValueError
            nearest = min(max(index, 0), count - 1)
            # A value past the space's end stays distinct, as a larger number in the end's column.
            row[first + nearest] = 1 + abs(index - nearest)
            if index != nearest:
                self.outside = f"agent {self.name!r} observes {space}, but got the value {value}"

    def narrow_parts(self) -> Iterator[tuple[slice, np.dtype[Any]]]:
        """Yield the parts that are declared and given with under 32 bits, such as images."""
        for _, columns, space, _ in self.parts:
            given = self.types.get(columns.start)
            if given is not None and space.dtype.itemsize < 4 and np.can_cast(given, space.dtype):
                yield columns, space.dtype
