"""Random draws that equal those of NumPy's `Generator`, made from its raw 32-bit words.

Kernels reach a bit generator through NumPy's ctypes interface, which works alike in CPython and
under numba and allocates nothing. NumPy also promises to keep those words, but not its draws.
"""

from collections.abc import Callable
from typing import TypeAlias

from numpy.random import BitGenerator

from lbforaging.kernels.board import Ints
from lbforaging.kernels.jit import kernel

WORDS = 1 << 32

NextWord: TypeAlias = Callable[[int], int]
Stream: TypeAlias = tuple[NextWord, int]  # the function, and the address of the state it advances


def stream_of(generator: BitGenerator) -> Stream:
    """Return a generator as kernels take it. The caller must keep the generator alive."""
    return generator.ctypes.next_uint32, generator.ctypes.state_address


@kernel
def draw(stream: Stream, low: int, high: int) -> int:
    """Draw from low to high, both included, as `Generator.integers` does (Lemire 2019)."""
    next_word, address = stream
    span = high - low + 1
    if span == 1:
        return low
    while True:
        product = next_word(address) * span
        remainder = product % WORDS
        if remainder >= span or remainder >= WORDS % span:
            return low + product // WORDS


@kernel
def shuffle(stream: Stream, values: Ints) -> None:
    """Shuffle in place, as `Generator.shuffle` does: Fisher-Yates with masked rejection."""
    next_word, address = stream
    for last in range(len(values) - 1, 0, -1):
        mask = 1
        while mask < last:
            mask = 2 * mask + 1
        other = last + 1
        while other > last:
            other = next_word(address) & mask
        values[last], values[other] = values[other], values[last]
