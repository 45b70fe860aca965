"""The classic strategies for games of two actions, where 0 cooperates and 1 defects."""

import random
from collections.abc import Callable
from typing import Any

# Each takes 0 or 1 for: it defected last; the other did; the other ever has; a fair coin.
SCRIPTS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "always-cooperate": lambda own, other, ever, coin: coin & 0,
    "always-defect": lambda own, other, ever, coin: coin | 1,
    "tit-for-tat": lambda own, other, ever, coin: other,
    "grim": lambda own, other, ever, coin: ever,
    "pavlov": lambda own, other, ever, coin: own ^ other,  # win, stay; lose, shift
    "random": lambda own, other, ever, coin: coin,
}


def checked_script(name: str) -> str:
    if not isinstance(name, str) or name not in SCRIPTS:
        raise ValueError(f"unknown scripted opponent {name!r}; choose from {', '.join(SCRIPTS)}")
    return name


class Scripted:
    """One player. Call it with each of its observations in turn, from a game with a memory."""

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name, self._coins, self._wronged = checked_script(name), random.Random(seed), 0

    def __call__(self, obs: Any) -> int:
        if len(obs) < 2:
            raise ValueError("a script must see the last round: make the game with memory=1")
        own, other = int(obs[0] == 1), int(obs[1] == 1)
        self._wronged = 0 if obs[0] < 0 else self._wronged | other
        return int(SCRIPTS[self.name](own, other, self._wronged, self._coins.getrandbits(1)))
