"""Random draws for kernels. `rng[e]` is the state of the stream of slot `e`."""

import math

from marl_arenas.core.jit import Array, kernel

MASK = 2**32 - 1


@kernel
def word(rng: Array, e: int) -> int:
    """Return 32 random bits, by Doty-Humphrey's generator SFC32."""
    a, b, c, count = rng[e, 0], rng[e, 1], rng[e, 2], rng[e, 3]
    drawn: int = (a + b + count) & MASK
    rng[e, 0], rng[e, 1] = b ^ b >> 9, c * 9 & MASK
    rng[e, 2], rng[e, 3] = ((c << 21 | c >> 11) + drawn) & MASK, (count + 1) & MASK
    return drawn


@kernel
def uniform(rng: Array, e: int) -> float:
    """Draw from between 0 and 1, and never either."""
    return (word(rng, e) + 0.5) / 2**32


@kernel
def below(rng: Array, e: int, count: int) -> int:
    """Draw from 0 to `count` - 1. The bias is at most count / 2**32."""
    return word(rng, e) * count >> 32


@kernel
def rounded(rng: Array, e: int, value: float) -> int:
    """Round up or down at random, so that the mean is `value`."""
    return math.floor(value + uniform(rng, e))
