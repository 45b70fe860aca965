"""Curves as marl-eval (Gorsane et al. 2022) reads them.

That tool takes the methods, runs and evaluations of a suite's first task for those of all its
tasks, and draws evaluations at equal distances. So each suite here is a full, even grid.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from marl_baselines.analysis.curves import SAME_STEP, Curves
from marl_baselines.analysis.notes import note
from marl_baselines.errors import UserError

SUITE = "marl"


def suites_of(all_curves: Sequence[Curves]) -> dict[str, Any]:
    """Return one suite for each set of methods that some tasks have, the largest first."""
    # A method that has only begun would cut every other curve to one point.
    fewest = 2 if any(len(curves.steps) > 1 for curves in all_curves) else 1
    usable = [curves for curves in all_curves if len(curves.steps) >= fewest]
    lacking = [curves.title for curves in all_curves if len(curves.steps) < fewest]
    note("methods with no sound seed, or no curve yet, are left out", lacking)
    if not usable:
        raise UserError("there is nothing to export: no method has a sound seed")
    failed = [f"{curves.failed} of {curves.title}" for curves in usable if curves.failed]
    note("failed seeds are left out", failed)

    tasks = _keys((curves.labels["env"] for curves in usable), {})
    # The tool splits pairs of methods at commas, and its legends read `$` as mathematics.
    methods = _keys((curves.name for curves in usable), {",": ";", "$": "_"})
    methods_on: dict[str, set[str]] = defaultdict(set)
    for curves in usable:
        methods_on[curves.labels["env"]].add(curves.name)
    groups: dict[frozenset[str], list[Curves]] = defaultdict(list)
    for curves in usable:
        groups[frozenset(methods_on[curves.labels["env"]])].append(curves)
    ranked = sorted(groups, key=lambda names: (-len(names), -len(groups[names])))
    suites = {
        f"{SUITE}-{at}" if at > 1 else SUITE: _suite(groups[names], tasks, methods)
        for at, names in enumerate(ranked, start=1)
    }
    note(
        "marl-eval needs every method on every task of a suite, so these tasks are in others",
        (f"{task} in {name}" for name in suites if name != SUITE for task in suites[name]),
    )
    return suites


def _keys(names: Iterable[str], replaced: dict[str, str]) -> dict[str, str]:
    """Give each name a key that stays distinct when the tool changes its case."""
    keys: dict[str, str] = {}
    taken, renamed = set(), []
    for name in dict.fromkeys(names):
        key = plain = name.translate(str.maketrans(replaced))
        copies = count(2)
        while key.upper().casefold() in taken:
            key = f"{plain} ({next(copies)})"
        taken.add(key.upper().casefold())
        keys[name] = key
        renamed += [f"{name} as {key}"] * (key != plain)
    note("names that marl-eval would confuse are numbered", renamed)
    return keys


def _suite(group: list[Curves], tasks: dict[str, str], methods: dict[str, str]) -> dict[str, Any]:
    steps, runs = _common_steps(group), min(len(curves.seeds) for curves in group)
    note(
        f"marl-eval needs equally many runs, so each method has {runs}, without these seeds",
        (f"{x.seeds[runs:]} of {x.title}" for x in group if len(x.seeds) > runs),
    )
    same_seeds = len({tuple(curves.seeds[:runs]) for curves in group}) == 1
    # The tool's distance between evaluations is the last `step_count` over the number of them.
    # That is too short for a curve that begins at step 0, unless the last entry makes up for it.
    distance = (steps[-1] - steps[0]) / max(1, len(steps) - 1)
    spacing = {"step_count": round(distance * (len(steps) + 1))}
    suite: dict[str, Any] = {}
    for curves in group:
        entry = suite.setdefault(tasks[curves.labels["env"]], {})[methods[curves.name]] = {}
        for at, values in enumerate(_values_at(steps, curves)[:runs]):
            points = zip(steps, values, strict=True)
            run: dict[str, Any] = {
                f"step_{number}": {"step_count": step, "return": [value]}
                for number, (step, value) in enumerate(points, start=1)
            }
            run["absolute_metrics"] = {"return": [float(curves.final[at])]} | spacing
            entry[f"run_{curves.seeds[at] if same_seeds else at}"] = run
    return suite


def _common_steps(group: list[Curves]) -> list[int]:
    """Return evenly spaced steps: ones that all curves have, if that keeps enough of them."""
    start, end = max(x.steps[0] for x in group), min(x.steps[-1] for x in group)
    note(
        f"curves are cut at step {end:,}, though the absolute metric is each method's last",
        (f"{x.title}, step {x.steps[-1]:,}" for x in group if x.steps[-1] * (1 - SAME_STEP) > end),
    )
    within = [{step for step in x.steps if start <= step <= end} for x in group]
    sizes = [len(own) + (end not in own) for own in within]
    shared, fewest = sorted(set.intersection(*within)), min(sizes)
    even = np.linspace(start, end, len(shared))
    enough = 2 * len(shared) > max(fewest, 2) and end in shared
    if enough and abs(shared - even).max() <= SAME_STEP * end:
        note(
            f"marl-eval needs common steps, so only {len(shared):,} evaluations are kept of",
            (x.title for x, own in zip(group, within, strict=True) if len(own) > len(shared)),
        )
        return shared
    even = np.linspace(start, end, max(fewest, 2))
    steps: list[int] = np.unique(even.round().astype(int)).tolist()
    note(
        f"marl-eval needs common, even steps, so these are interpolated at {len(steps):,} steps",
        (x.title for x in group if set(steps) != set(x.steps)),
    )
    return steps


def _values_at(steps: list[int], curves: Curves) -> list[list[float]]:
    """Return each seed's curve at other steps. One that ends a few steps later keeps its end."""
    own = curves.steps
    if len(own) > 1 and max(own[-2] + 1, own[-1] * (1 - SAME_STEP)) <= steps[-1]:
        own = [*own[:-1], steps[-1]]
    return [np.interp(steps, own, values).tolist() for values in curves.values]
