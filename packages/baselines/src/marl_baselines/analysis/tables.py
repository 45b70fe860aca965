"""Tables of results, with intervals over seeds."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from marl_baselines.analysis.curves import Curves, Folders, curves_of, read_rows
from marl_baselines.analysis.references import references_of
from marl_baselines.analysis.statistics import (
    Floats,
    improvement,
    improvement_interval,
    interquartile_interval,
    interquartile_mean,
    mean_interval,
)
from marl_baselines.errors import UserError


def report(
    paths: Folders,
    *,
    metric: str = "return",
    mode: str | None = None,
    threshold: float | None = None,
    references: Sequence[str] = (),
) -> pd.DataFrame:
    """Return a row per environment, setting, strategy and mode, and one per reference policy."""
    if threshold is not None and not math.isfinite(threshold):
        raise UserError(f"threshold must be a finite number, got {threshold}")
    rows = [
        final_row(curves) | _curve_row(curves, threshold)
        for curves in curves_of(read_rows(paths, mode), metric)
    ]
    for (env, name), returns in references_of(paths, references, metric).items():
        labels = {"algorithm": "reference", "env": env, "settings": "", "explore": name, "mode": ""}
        rows.append(labels | _estimate(returns))
    counts = ["seeds", "failed", "step"] + ["reached"] * (threshold is not None)
    return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64"))


def compare(paths: Folders, *, metric: str = "return", mode: str | None = None) -> pd.DataFrame:
    """Return the chance that one method beats another, at the last step that both have."""
    groups: dict[tuple[str, str], list[Curves]] = {}
    for curves in curves_of(read_rows(paths, mode), metric):
        if curves.steps:
            groups.setdefault((curves.labels["env"], curves.labels["mode"]), []).append(curves)
    rows = []
    for (env, shared_mode), group in groups.items():
        ranked = sorted(group, key=lambda curves: -curves.final.mean())
        for first, second in combinations(ranked, 2):
            if not (shared := set(first.steps) & set(second.steps)):
                continue
            step = max(shared)
            pair = [curves.values[:, curves.steps.index(step)] for curves in (first, second)]
            low, high = improvement_interval(*pair)
            names = {
                "env": env,
                "mode": shared_mode,
                "first": _name(first),
                "second": _name(second),
            }
            counts = {"step": step, "failed": first.failed + second.failed}
            figures = {"improves": improvement(*pair), "ci_low": low, "ci_high": high}
            rows.append(names | counts | figures)
    if not rows:
        raise UserError("there is nothing to compare: no two methods share an environment and mode")
    return pd.DataFrame(rows)


def marl_eval_data(paths: Folders, mode: str | None = None) -> dict[str, Any]:
    """Nest the returns as marl-eval reads them: suite, task, method, run, evaluation."""
    tasks: dict[str, dict[str, Any]] = {}
    rows = read_rows(paths, mode)
    for curves in curves_of(rows[rows["mode"] == rows["mode"].iloc[0]]):
        runs = tasks.setdefault(curves.labels["env"], {}).setdefault(_name(curves), {})
        for seed, values in zip(curves.seeds, curves.values.tolist(), strict=True):
            points = enumerate(zip(curves.steps, values, strict=True), start=1)
            run = {f"step_{at}": {"step_count": step, "return": [x]} for at, (step, x) in points}
            runs[f"run_{seed}"] = run | {"absolute_metrics": {"return": values[-1:]}}
    return {"marl": tasks}


def final_row(curves: Curves) -> dict[str, Any]:
    counts = {"seeds": len(curves.seeds) + curves.failed, "failed": curves.failed}
    step = curves.steps[-1] if curves.steps else None
    return curves.labels | counts | {"step": step} | _estimate(curves.final)


def _estimate(
    values: Floats,
    name: str = "mean",
    ends: str = "ci",
    of: Any = np.mean,
    interval: Any = mean_interval,
) -> dict[str, Any]:
    low, high = interval(values)
    return {name: of(values) if len(values) else math.nan, f"{ends}_low": low, f"{ends}_high": high}


def _curve_row(curves: Curves, threshold: float | None) -> dict[str, Any]:
    steps, values = np.array(curves.steps), curves.values
    row = _estimate(curves.final, "iqm", "iqm", interquartile_mean, interquartile_interval)
    row["best"] = values.mean(0).max() if values.size else math.nan
    row |= _estimate(curves.areas, "auc", "auc")
    if threshold is not None:
        firsts = np.where(values >= threshold, steps, np.inf).min(1, initial=np.inf)
        median = np.median([*firsts, *[np.inf] * curves.failed])
        row["reached"] = np.isfinite(firsts).sum()
        row["steps_to_threshold"] = median if np.isfinite(median) else math.nan
    return row


def _name(curves: Curves) -> str:
    return " ".join(filter(None, (curves.labels[x] for x in ("algorithm", "explore", "settings"))))
