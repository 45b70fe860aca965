"""Doing a chore by the clock, and more seldom if it is slow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

MOST_SHARE = 0.04  # of the time that one chore may take


class Pacer:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.next = time.monotonic() + seconds

    def due(self) -> bool:
        return time.monotonic() >= self.next

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        end = time.monotonic()
        self.next = end + max(self.seconds, (end - start) / MOST_SHARE)
