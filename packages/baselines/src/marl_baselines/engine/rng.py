"""Counter-based random numbers: a stream per run, in integer operations that compile and fuse."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from marl_baselines.seeding import derive_first

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # adding it again and again visits every 64-bit key
_BRANCH = 0xD1B54A32D192ED03  # another odd number, which leads off that path


class RunRng:
    """The draws of one call. Number i of run r is a hash of (keys[r], i)."""

    def __init__(self, keys: Tensor, position: int = 0) -> None:
        self._keys = keys  # [R] int64
        self._position = position

    def __getitem__(self, runs: slice) -> "RunRng":
        """Return the streams of some runs. They go on from here, so use this object no further."""
        return RunRng(self._keys[runs], self._position)

    def _words(self, shape: Sequence[int]) -> Tensor:
        """Return [R, *shape] int32 with every bit random."""
        start = self._position
        self._position += math.prod(shape)
        index = torch.arange(start, self._position, dtype=torch.int32, device=self._keys.device)
        low, high = self._keys.to(torch.int32), (self._keys >> 32).to(torch.int32)
        # Multiply and xor-shift rounds, with constants from Wellons's hash prospector.
        x = _fold((index ^ low[:, None]) * 0x7FEB352D, 16) + high[:, None]
        x = _fold(_fold(x * 0x21F0AAAD, 15) * 0x735A2D97, 15) * 0x7FEB352D
        return x.view(len(x), *shape)

    def uniform(self, shape: Sequence[int]) -> Tensor:
        """Return [R, *shape] floats between 0 and 1, and never either."""
        return (self._words(shape) >> 9) * 2.0**-23 + (0.5 + 2.0**-24)

    def integers(self, high: int | Tensor, shape: Sequence[int]) -> Tensor:
        """Return [R, *shape] integers from 0 to `high` - 1, for `high` up to 2**31."""
        return ((self._words(shape).long() + 2**31) * high) >> 32

    def normal(self, shape: Sequence[int]) -> Tensor:
        return (2 * self.uniform(shape) - 1).erfinv() * 2**0.5

    def keys(self) -> Tensor:
        """Return [R] keys of fresh streams."""
        self._position += 1
        return self._keys + _wrapped(self._position * _BRANCH)


class RunKeys:
    """The lasting state of the runs' streams for one purpose."""

    def __init__(self, seeds: Sequence[int], purpose: str, device: torch.device) -> None:
        self.seeds = seeds
        self.keys = torch.empty(len(seeds), dtype=torch.int64, device=device)
        self.restart(purpose)

    def restart(self, purpose: str) -> None:
        self.keys.copy_(torch.tensor(derive_first(self.seeds, purpose)))

    def next(self) -> RunRng:
        """Return fresh draws. The keys move in place, so a CUDA graph draws anew on each replay."""
        rng = RunRng(self.keys.clone())
        self.keys.add_(_GOLDEN)
        return rng

    def at(self, step: Tensor) -> RunRng:
        """Return the draws that belong to a step, which need no state in a checkpoint."""
        return RunRng(self.keys + step * _GOLDEN)

    def ahead(self, calls: int, draws: int = 0) -> RunRng:
        """Return what `next` would after so many calls and draws, and change nothing."""
        return RunRng(self.keys + _wrapped(calls * _GOLDEN), draws)


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _fold(x: Tensor, bits: int) -> Tensor:
    """Mix the high bits into the low ones. The mask undoes the shift's sign extension."""
    return x ^ ((x >> bits) & ((1 << (32 - bits)) - 1))
