"""Options of an environment that change in training."""

from collections.abc import Mapping
from typing import Any

from marl_baselines.errors import UserError

MOST_STAGES = 1_000
Stages = list[list[Any]]  # each is a step, and the value from there on


def stages_of(name: str, given: Any) -> Stages:
    """Read values by their steps, as a table or as pairs. A TOML file's keys are text."""
    try:
        pairs = given.items() if isinstance(given, Mapping) else given
        stages = {float(step): value for step, value in pairs}
        if 0 < len(stages) == len(pairs) <= MOST_STAGES and all(x >= 0 == x % 1 for x in stages):
            return [[int(step), stages[step]] for step in sorted(stages)]
    except (TypeError, ValueError):
        pass
    raise UserError(
        f"the schedule of {name} must give up to {MOST_STAGES:,} values by their steps, such as "
        f"{{0: 1, 500_000: 3}}, got {given!r:.100}"
    )


def options_at(schedule: Mapping[str, Stages], step: int) -> dict[str, Any]:
    return {name: x for name, stages in schedule.items() for start, x in stages if start <= step}


def changes(schedule: Mapping[str, Stages]) -> list[int]:
    """Return the steps at which some option changes, in order."""
    return sorted({start for stages in schedule.values() for start, _ in stages})
