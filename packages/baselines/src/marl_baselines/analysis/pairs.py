"""The probability of improvement (Agarwal et al. 2021), for every pair of methods on a task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from marl_baselines.analysis.curves import SAME_STEP, Curves
from marl_baselines.analysis.notes import note
from marl_baselines.analysis.statistics import improvements, newcombe_interval
from marl_baselines.errors import UserError


def compared(all_curves: Sequence[Curves]) -> pd.DataFrame:
    """Return a row for each pair in each mode that both have, and in their two main modes."""
    names, titles = [x.name for x in all_curves], [x.title for x in all_curves]
    numbers: dict[tuple[int, ...], int] = {}
    schedules = [numbers.setdefault(tuple(x.steps), len(numbers)) for x in all_curves]
    steps = [np.array(schedule) for schedule in numbers]
    meeting = cache(lambda first, second: _meeting(steps[first], steps[second]))

    pairs, chances, apart = [], [], []
    for first, rivals in _rivals(all_curves):
        by_column: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for second in rivals:
            if met := meeting(schedules[first], schedules[second]):
                by_column[met[0]].append((second, *met[1:]))
            else:
                apart.append(f"{names[first]} and {titles[second]}")
        for column, found in by_column.items():
            others = [all_curves[second].values[:, at] for second, at, _ in found]
            chances.append(improvements(all_curves[first].values[:, column], others))
            pairs += [(first, second, step) for second, _, step in found]
    note("pairs that share no evaluation after step 0 are left out", apart)
    if not pairs:
        raise UserError(
            "there is nothing to compare: no two methods share an environment and an evaluation"
        )

    def each(values: Sequence[Any]) -> Any:
        return np.array(values, object if isinstance(values[0], str) else int)[both]  # [2, pairs]

    *_, step = columns = np.array(pairs).T
    both, chance = columns[:2], np.concatenate(chances)
    paired = {titles[at] for at in np.unique(both)}
    note("methods with no other to compare are left out", (x for x in titles if x not in paired))
    early = each([x.steps[-1] if x.steps else 0 for x in all_curves]) * (1 - SAME_STEP) > step
    remark = "some pairs are compared before the last evaluation of"
    note(remark, (titles[at] for at in np.unique(both[early])))
    low, high = newcombe_interval(chance, *each([len(x.seeds) for x in all_curves]))
    mode, other_mode = each([x.labels["mode"] for x in all_curves])
    table = {
        "env": each([x.labels["env"] for x in all_curves])[0],
        "mode": np.where(mode == other_mode, mode, mode + " / " + other_mode),
        **dict(zip(("first", "second"), each(names), strict=True)),
        "step": step,
        "failed": each([x.failed for x in all_curves]).sum(0),
    }
    return pd.DataFrame(table | {"improves": chance, "ci_low": low, "ci_high": high})


def _rivals(all_curves: Sequence[Curves]) -> Iterator[tuple[int, list[int]]]:
    """Yield the index of each curve with those of its rivals, which end no higher."""
    in_mode: dict[tuple[str, str], list[int]] = defaultdict(list)
    in_main_mode: dict[str, dict[str, int]] = defaultdict(dict)
    for at, curves in enumerate(all_curves):
        if curves.steps:
            in_mode[curves.labels["env"], curves.labels["mode"]].append(at)
            in_main_mode[curves.labels["env"]].setdefault(curves.name, at)

    def height(at: int) -> float:
        return -float(all_curves[at].final.mean())

    modes = [curves.labels["mode"] for curves in all_curves]
    for env, methods in in_main_mode.items():
        ranked = sorted(methods.values(), key=height)
        for place, first in enumerate(ranked):
            yield first, [at for at in ranked[place + 1 :] if modes[at] != modes[first]]
        for mode in dict.fromkeys(modes):
            ranked = sorted(in_mode[env, mode], key=height)
            for place, first in enumerate(ranked):
                yield first, ranked[place + 1 :]


def _meeting(first: Any, second: Any) -> tuple[int, int, int] | None:
    """Return the index in each of the last step that two schedules share, and that step."""
    if first[-1] > second[-1]:
        met = _meeting(second, first)
        return met and (met[1], met[0], met[2])
    nearest = np.searchsorted((second[1:] + second[:-1]) / 2, first)
    shared = np.flatnonzero(abs(second[nearest] - first) <= SAME_STEP * first)
    if not len(shared) or first[shared[-1]] == 0 < second[-1]:
        return None
    at = shared[-1]
    return int(at), int(nearest[at]), int(min(first[at], second[nearest[at]]))
