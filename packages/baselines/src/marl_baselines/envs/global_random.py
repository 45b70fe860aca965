"""Gives an environment that draws from a global generator a stream of its own, from its seed."""

import pickle
import random
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np


class Generator(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]
    seeded: Callable[[int], Any]  # a state
    data: Callable[[Any], Any]  # of a state, to compare it by


def _generator(module: str) -> Generator:
    if module == "random":
        return Generator(
            random.getstate, random.setstate, lambda x: random.Random(x).getstate(), tuple
        )
    if module == "numpy":
        access = np.random.mtrand.get_bit_generator, np.random.mtrand.set_bit_generator
        return Generator(*access, np.random.MT19937, lambda x: pickle.dumps(x.state))
    torch = import_module(module)
    return Generator(
        torch.get_rng_state,
        torch.set_rng_state,
        lambda seed: torch.Generator().manual_seed(seed).get_state(),
        lambda state: state.numpy().tobytes(),
    )


GENERATORS = ("random", "numpy", "torch")


def loaded_generators() -> tuple[str, ...]:
    """Leave out torch's unless it is imported: reports and workers do without it."""
    return tuple(name for name in GENERATORS if name in sys.modules)


class OwnRandomness:
    """Within `with`, the named global generators are its own. The caller's are left alone."""

    def __init__(self, names: Collection[str]) -> None:
        self.generators = {name: _generator(name) for name in names}
        self.seed(0)

    def seed(self, seed: int) -> None:
        self.states = {name: x.seeded(seed) for name, x in self.generators.items()}
        self._seed = seed

    def used(self) -> list[str]:
        """Name the generators that have been drawn from since the last seeding."""
        each = self.generators.items()
        return [
            name for name, x in each if x.data(self.states[name]) != x.data(x.seeded(self._seed))
        ]

    def _swap(self, *_: object) -> None:
        for name, generator in self.generators.items():
            other = generator.get()
            generator.set(self.states[name])
            self.states[name] = other

    __enter__ = __exit__ = _swap
