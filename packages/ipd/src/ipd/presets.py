"""The games that have an id, and the order of payoffs that makes each dilemma what it is."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Preset(NamedTuple):
    payoffs: Any  # the row player's
    column_payoffs: Any
    actions: tuple[str, ...] = ()
    memory: int = 0
    claim: str = ""
    holds: Callable[..., bool] | None = None  # of the payoffs R, S, T and P


PRESETS = {
    "IteratedPrisonersDilemma": Preset(
        [[-1, -3], [0, -2]],  # years in prison, as in Christianos 2019
        "symmetric",
        ("cooperate", "defect"),
        memory=1,
        claim="T > R > P > S and 2R > T + S",
        holds=lambda r, s, t, p: t > r > p > s and 2 * r > t + s,
    ),
    "StagHunt": Preset(
        [[4, 0], [3, 2]],
        "symmetric",
        ("stag", "hare"),
        claim="R > T >= P > S",
        holds=lambda r, s, t, p: r > t >= p > s,
    ),
    "Chicken": Preset(
        [[0, -1], [1, -10]],
        "symmetric",
        ("swerve", "straight"),
        claim="T > R > S > P",
        holds=lambda r, s, t, p: t > r > s > p,
    ),
    "MatchingPennies": Preset([[1, -1], [-1, 1]], "zero-sum", ("heads", "tails")),
    "RockPaperScissors": Preset(
        [[0, -1, 1], [1, 0, -1], [-1, 1, 0]], "zero-sum", ("rock", "paper", "scissors")
    ),
    # Claus and Boutilier 1998
    "Climbing": Preset([[11, -30, 0], [-30, 7, 6], [0, 0, 5]], "shared"),
    "Penalty": Preset([[10, 0, -100], [0, 2, 0], [-100, 0, 10]], "shared"),
    # Bowling and Veloso 2002
    "Tricky": Preset([[0, 3], [1, 2]], [[3, 2], [0, 1]]),
    "RepeatedMatrixGame": Preset(None, None),
}
