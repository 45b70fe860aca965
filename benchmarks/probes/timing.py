"""What the probes share. A probe runs in one peer's environment and prints one line of JSON."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any


def arguments() -> dict[str, Any]:
    return json.loads(sys.argv[1])


def best_rate(play: Callable[[], int], seconds: float = 2.0) -> float:
    """Return the highest steps/s among repeated calls. `play` returns how many steps it made."""
    play()
    rates, deadline = [], time.perf_counter() + seconds
    while len(rates) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        steps = play()
        rates.append(steps / (time.perf_counter() - start))
    return max(rates)


def answer(**figures: float) -> None:
    print(json.dumps(figures))
