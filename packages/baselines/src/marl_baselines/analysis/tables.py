"""Tables of results, with intervals over seeds."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from marl_baselines.analysis.curves import (
    RANGES,
    Curves,
    Folders,
    curves_of,
    folders_of,
    in_main_modes,
    read_rows,
)
from marl_baselines.analysis.export import suites_of
from marl_baselines.analysis.notes import collecting
from marl_baselines.analysis.pairs import compared
from marl_baselines.analysis.ranges import range_of
from marl_baselines.analysis.references import references_of
from marl_baselines.analysis.statistics import (
    Floats,
    Range,
    interquartile_interval,
    interquartile_mean,
    mean_interval,
)
from marl_baselines.errors import UserError
from marl_baselines.runs.metrics import team_returns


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
    folders = folders_of(paths)
    logged = read_rows(folders, mode)
    rows = [final_row(x) | _curve_row(x, threshold) for x in curves_of(logged, metric)]
    rows = with_teams(rows, logged) if metric == "return" else rows
    declared = dict(logged.drop_duplicates("env")[["env", RANGES]].to_numpy().tolist())
    for (env, name), returns in references_of(folders, references, metric).items():
        labels = {"algorithm": "reference", "env": env, "settings": "", "explore": name, "mode": ""}
        rows.append(labels | _estimate(returns, range_of(metric, declared.get(env, {}), returns)))
    counts = ["seeds", "failed", "step"] + ["reached"] * (threshold is not None)
    return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64"))


def compare(paths: Folders, *, metric: str = "return", mode: str | None = None) -> pd.DataFrame:
    """Return the chance that one method beats another, at the last step that both have."""
    return compared(curves_of(read_rows(paths, mode), metric))


def marl_eval_data(
    paths: Folders, mode: str | None = None, *, metric: str = "return"
) -> dict[str, Any]:
    """Nest the returns as marl-eval reads them: suite, task, method, run, evaluation."""
    if not re.fullmatch(r"return(_(agent|team)_\d+)?", metric):
        raise UserError(f"marl-eval holds returns, the team's or an agent's, but not {metric}")
    return suites_of(curves_of(in_main_modes(read_rows(paths, mode)), metric))


def final_row(curves: Curves) -> dict[str, Any]:
    counts = {"seeds": len(curves.seeds) + curves.failed, "failed": curves.failed}
    step = curves.steps[-1] if curves.steps else None
    return curves.labels | counts | {"step": step} | _estimate(curves.final, curves.bounds)


def with_teams(table: list[dict[str, Any]], logged: pd.DataFrame) -> list[dict[str, Any]]:
    """Add each team's final return to the rows of a table, in games of several teams."""
    for column in team_returns(logged):
        name = column.removeprefix("return_")
        with collecting():  # the same remarks have been made on the sum
            found = curves_of(logged, column)
        for row, curves in zip(table, found, strict=True):
            row |= _estimate(curves.final, curves.bounds, name, name)
    return table


def _estimate(
    values: Floats,
    bounds: Range,
    name: str = "mean",
    ends: str = "ci",
    of: Any = np.mean,
    interval: Any = mean_interval,
) -> dict[str, Any]:
    low, high = interval(values, bounds)
    return {name: of(values) if len(values) else math.nan, f"{ends}_low": low, f"{ends}_high": high}


def _curve_row(curves: Curves, threshold: float | None) -> dict[str, Any]:
    steps, values = np.array(curves.steps), curves.values
    row = _estimate(
        curves.final, curves.bounds, "iqm", "iqm", interquartile_mean, interquartile_interval
    )
    row["best"] = values.mean(0).max() if values.size else math.nan
    row |= _estimate(curves.areas, curves.bounds, "auc", "auc")
    if threshold is not None:
        firsts = np.where(values >= threshold, steps, np.inf).min(1, initial=np.inf)
        median = np.median([*firsts, *[np.inf] * curves.failed])
        row["reached"] = np.isfinite(firsts).sum()
        row["steps_to_threshold"] = median if np.isfinite(median) else math.nan
    return row
