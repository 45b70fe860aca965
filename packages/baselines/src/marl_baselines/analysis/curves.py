"""Run folders as learning curves."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from marl_baselines.analysis.notes import note
from marl_baselines.analysis.ranges import declared_ranges, range_of
from marl_baselines.analysis.statistics import UNBOUNDED, Floats, Range
from marl_baselines.config.values import described
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Experiment
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.runs.metrics import team_returns

METHOD = ["algorithm", "env", "settings", "explore"]
LABELS = [*METHOD, "mode"]
RANGES = "declared ranges"  # a column that holds those of each row's environment
NOT_METRICS = {*LABELS, RANGES, "variant", "seed", "step", "failed", "episodes"}
OWN_RETURN = "return_agent_0"
# Evaluations fall on multiples of `envs`, so two methods' steps may differ by such a fraction.
SAME_STEP = 0.01

Folders = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Curves:
    """One method in one mode: its sound seeds, at the steps where all of them have a value."""

    labels: dict[str, str]
    seeds: list[int]
    failed: int  # seeds that are left out because their loss or last return is not finite
    steps: list[int]
    values: Floats  # [seeds, steps]
    metric: str = "return"
    bounds: Range = UNBOUNDED

    @property
    def name(self) -> str:
        return _name(self.labels)

    @property
    def title(self) -> str:
        """The method's name with its environment."""
        return f"{self.name} on {self.labels['env']}"

    @property
    def final(self) -> Floats:
        return self.values[:, -1] if self.steps else np.empty(0)

    @property
    def areas(self) -> Floats:
        """The areas under the curves, as mean heights, which compare with returns."""
        if len(self.steps) < 2:
            return self.final
        heights = (self.values[:, 1:] + self.values[:, :-1]) / 2
        return np.average(heights, axis=1, weights=np.diff(self.steps))


class _ParsedOnce(RunFolder):
    """A run folder for the time of one report, during which its config is taken to stay."""

    @cached_property
    def _table(self) -> dict[str, Any]:
        return super()._recorded()

    def _recorded(self) -> dict[str, Any]:
        return self._table


def folders_of(paths: Folders) -> list[RunFolder]:
    given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    if not given:
        raise UserError("name at least one run folder")
    distinct = {Path(path).resolve(): path for path in given}.values()
    return [path if isinstance(path, _ParsedOnce) else _ParsedOnce(path) for path in distinct]


def labels_of(experiment: Experiment, variant: str) -> tuple[str, str]:
    """Name a point's environment and its other settings. A config would bring in torch."""
    (env, options), point = experiment.env_at(variant), experiment.point(variant)
    others = {x: point[x] for x in point if x.partition(".")[0] not in ("env", "env_options")}
    return f"{env} {described(options)}".strip(), described(others)


def labelled(rows: pd.DataFrame, folder: RunFolder) -> pd.DataFrame:
    """Add what tells a folder's rows from others: the algorithm, the env and a sweep's settings."""
    experiment = folder.experiment()
    codes, variants = pd.factorize(rows["variant"])
    labels = [labels_of(experiment, variant) for variant in variants]
    examples = {env: variant for (env, _), variant in zip(labels, variants, strict=True)}
    ranges = {
        env: declared_ranges(folder, experiment, variant) for env, variant in examples.items()
    }
    added = {
        "env": [env for env, _ in labels],
        "settings": [settings for _, settings in labels],
        RANGES: [ranges[env] for env, _ in labels],
    }
    columns = {name: np.array(values, object)[codes] for name, values in added.items()}
    return rows.assign(algorithm=experiment.algorithm, **columns)


def read_rows(paths: Folders, mode: str | None = None) -> pd.DataFrame:
    """Read the metrics of some folders. Each is named in `settings` only if that is needed."""
    folders, tables, unstarted = folders_of(paths), [], []
    for folder in folders:
        experiment = folder.experiment()  # says so if it is no run folder
        table = folder.metrics()
        runs = set(zip(*(table[x].tolist() for x in ("explore", "variant", "seed")), strict=True))
        if len(runs) < (planned := _planned_runs(experiment)):
            unstarted.append(f"{planned - len(runs):,} of {planned:,} in {folder.path}")
        if runs:
            tables.append((str(folder.path), labelled(_as_planned(table, experiment), folder)))
    if not tables:
        raise UserError(f"{folders[0].metrics_file} has no evaluation yet")
    note("runs that have no evaluation yet are left out", unstarted)
    rows = _kept_apart(dict(tables))
    if mode is None:
        return rows
    if mode not in (modes := rows["mode"].unique()):
        raise unknown("mode", mode, modes)
    chosen = rows["mode"] == mode
    lacking = rows[~chosen.groupby([rows[x] for x in METHOD]).transform("any")]
    note(
        f"methods that have no mode {mode!r} are left out",
        (f"{_name(x)} on {x['env']}" for x in lacking[METHOD].drop_duplicates().to_dict("records")),
    )
    return rows[chosen]


def _planned_runs(experiment: Experiment) -> int:
    explore, seeds = experiment.options.get("explore", ""), experiment.options.get("seeds", 1)
    strategies = 1 if isinstance(explore, str) else len(explore)
    return int(strategies * seeds * math.prod(map(len, experiment.grid.values())))


def _as_planned(rows: pd.DataFrame, experiment: Experiment) -> pd.DataFrame:
    """Order the methods as the config does, however the file has been sorted."""

    def place(text: str, texts: Sequence[str]) -> int:
        return texts.index(text) if text in texts else len(texts)

    axes = {name: [described({name: x}) for x in axis] for name, axis in experiment.grid.items()}
    explore, strategies = pd.factorize(rows["explore"])
    variant, points = pd.factorize(rows["variant"])
    places = [[place(f"{x}={experiment.point(at)[x]}", axes[x]) for x in axes] for at in points]
    planned = list(experiment.options.get("explore", ()))
    first_key = np.array([place(name, planned) for name in strategies])[explore]
    return rows.iloc[np.lexsort((*np.array(places)[variant].T[::-1], first_key))]


def _kept_apart(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join the folders' rows, and name the folder in those of two that hold the same method."""
    rows = pd.concat(tables.values(), ignore_index=True)
    paths = pd.Series(np.repeat(list(tables), [len(table) for table in tables.values()]))
    shared = paths.groupby([rows[x] for x in METHOD]).transform("nunique") > 1
    if shared.any():
        named = ("run=" + paths + " " + rows["settings"]).str.strip()
        rows["settings"] = named.where(paths.isin(paths[shared].unique()), rows["settings"])
    return rows


def in_main_modes(rows: pd.DataFrame, *, quietly: bool = False) -> pd.DataFrame:
    """Keep each method's main mode, which is the first in its rows."""
    is_main = rows["mode"] == rows.groupby(METHOD, sort=False)["mode"].transform("first")
    others = rows.loc[~is_main, ["algorithm", "mode"]].drop_duplicates().to_numpy()
    if not quietly:
        note(
            "each method is in its main mode; --mode gives these others",
            (f"{algorithm} {mode}" for algorithm, mode in others),
        )
    return rows[is_main]


def constant_sum_envs(rows: pd.DataFrame) -> list[str]:
    """Return the environments where one agent's gain is another's loss, so the sum says nothing."""
    if OWN_RETURN not in rows:
        return []
    by_env = rows.groupby("env", sort=False)[["return", OWN_RETURN]]
    low, high = by_env.min(), by_env.max()
    size, spread = low.abs().combine(high.abs(), np.maximum), high - low
    rounding = 1e-6 * size[OWN_RETURN]  # of float32 rewards
    constant = (spread["return"] < rounding) & (spread[OWN_RETURN] > 1_000 * rounding)
    # Trained teams may all earn the most there is, so only untrained ones show a constant.
    constant &= rows.groupby("env", sort=False)["step"].min() == 0
    return list(low.index[constant | (size["return"] < rounding)])


def curves_of(rows: pd.DataFrame, metric: str = "return") -> list[Curves]:
    """Return the curves of each method and mode, and name whatever they do not show."""
    metrics = [str(x) for x in rows if x not in NOT_METRICS and is_numeric_dtype(rows[x])]
    if metric not in metrics:
        raise unknown("metric", metric, metrics)
    if metric == "return" and not team_returns(rows):
        remark = f"returns sum to a constant, so see --metric {OWN_RETURN}"
        note(remark, constant_sum_envs(rows))
    found, remarks = [], defaultdict[str, list[str]](list)
    names = ["seed", "step", "failed", "return", metric, RANGES, *LABELS]
    columns = {name: rows[name].to_numpy() for name in names}
    groups = rows.groupby(LABELS, sort=False).ngroup().to_numpy()
    for members in np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum())[:-1]:
        group = {name: column[members] for name, column in columns.items()}
        found.append(_curves(group, metric, remarks))
    for remark, subjects in remarks.items():
        note(remark, subjects)
    return found


def _curves(rows: dict[str, Any], metric: str, remarks: dict[str, list[str]]) -> Curves:
    """Lay out one method's rows in one mode, and add to `remarks` what is amiss with them."""
    seeds, seed_at = np.unique(rows["seed"], return_inverse=True)
    steps, step_at = np.unique(rows["step"], return_inverse=True)
    values, returns = np.full((2, len(seeds), len(steps)), np.nan)
    logged = np.zeros(values.shape, bool)
    values[seed_at, step_at], returns[seed_at, step_at] = rows[metric], rows["return"]
    logged[seed_at, step_at] = True

    labels = {name: str(rows[name][0]) for name in LABELS}
    title = f"{_name(labels)} on {labels['env']}"
    failed = np.isin(seeds, rows["seed"][rows["failed"].astype(bool)])
    last = (logged * np.arange(len(steps))).max(1)
    unscored = ~failed & ~np.isfinite(returns[np.arange(len(seeds)), last])
    remarks["a reward was not finite in the last evaluation, so these count as failed"] += [
        f"{title}, seed {seeds[at]}, step {steps[last[at]]:,}" for at in np.flatnonzero(unscored)
    ]
    sound = ~(failed | unscored)
    values, logged = values[sound], logged[sound]
    kept = np.isfinite(values).all(0) & sound.any()
    if sound.any():
        for remark, where in _gaps(metric, steps, values, logged):
            remarks[remark].append(title + where)
    values = values[:, kept]
    bounds = range_of(metric, rows[RANGES][0], values)
    left_out = int((~sound).sum())
    return Curves(
        labels, seeds[sound].tolist(), left_out, steps[kept].tolist(), values, metric, bounds
    )


def _gaps(metric: str, steps: Any, values: Floats, logged: Any) -> Iterator[tuple[str, str]]:
    """Yield why, and where, a curve lacks some evaluations that its seeds have had."""
    reached, kept = logged.all(0), np.isfinite(values).all(0)
    if not kept.any():
        where = "some seed has" if np.isfinite(values).any() else "these have"
        cause = f"{where} no {metric}" if reached.any() else "the seeds share no step"
        yield f"{cause}, so there is no figure", ""
        return
    end, furthest = steps[kept][-1], steps[logged.any(0)][-1]
    if steps[reached][-1] < furthest:
        where = f", at step {end:,} of {furthest:,}"
        yield "seeds stand at different steps, so the figure is where all have one", where
    if end < steps[reached][-1]:
        where = f", step {end:,} in place of {steps[reached][-1]:,}"
        yield f"the last {metric} is missing or not finite, so the figure is an earlier one", where
    # What is measured in training has no value before the first episode or update.
    due = (steps > steps[kept][0]) | np.isinf(values).any(0) | metric.startswith("return")
    if len(skipped := steps[logged.any(0) & ~kept & due & (steps < end)]):
        where = f", step {skipped[0]:,}" + f" and {len(skipped) - 1:,} more" * (len(skipped) > 1)
        yield f"evaluations where a seed's {metric} is missing or not finite are skipped", where


def _name(labels: dict[Any, Any]) -> str:
    return " ".join(filter(None, (labels[x] for x in ("algorithm", "explore", "settings"))))


def varying(all_curves: Iterable[Curves], among: Sequence[str]) -> list[str]:
    """Return the labels in which some of the curves differ."""
    table = pd.DataFrame([curves.labels for curves in all_curves])
    return [name for name in among if table[name].nunique() > 1]
