"""Run folders as learning curves."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from marl_baselines.analysis.statistics import Floats
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import ENV_OPTION, Experiment, described
from marl_baselines.runs.folder import RunFolder, StrPath

LABELS = ["algorithm", "env", "settings", "explore", "mode"]
NOT_METRICS = {*LABELS, "variant", "seed", "step", "failed", "episodes"}

Folders = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Curves:
    """One method in one mode: its sound seeds, at the steps that all of them have reached."""

    labels: dict[str, str]
    seeds: list[int]
    failed: int  # seeds that are left out because their loss turned NaN
    steps: list[int]
    values: Floats  # [seeds, steps]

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


def folders_of(paths: Folders) -> list[RunFolder]:
    given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    if not given:
        raise UserError("name at least one run folder")
    return [RunFolder(path) for path in {Path(path).resolve(): path for path in given}.values()]


def labels_of(experiment: Experiment, variant: str) -> tuple[str, str]:
    """Name a point's environment and its other settings. A config would bring in torch."""
    point = experiment.point(variant)
    fixed = experiment.options.get("env_options", {})
    given = json.loads(point.pop("env_options")) if "env_options" in point else fixed
    varied = [name for name in point if name.startswith(ENV_OPTION)]
    options = given | {name.removeprefix(ENV_OPTION): point.pop(name) for name in varied}
    env = point.pop("env", experiment.options.get("env"))
    return f"{env} {described(options)}".strip(), described(point)


def labelled(rows: pd.DataFrame, folder: RunFolder, prefix: str = "") -> pd.DataFrame:
    """Add what tells a folder's rows from others: the algorithm, the env and a sweep's settings."""
    experiment, variant = folder.experiment(), rows["variant"]
    labels = {x: labels_of(experiment, x) for x in variant.unique()}
    return rows.assign(
        algorithm=experiment.algorithm,
        env=variant.map({x: env for x, (env, _) in labels.items()}),
        settings=variant.map({x: f"{prefix} {rest}".strip() for x, (_, rest) in labels.items()}),
    )


def read_rows(paths: Folders, mode: str | None = None) -> pd.DataFrame:
    """Read the metrics of some folders. Each is named in `settings` only if that is needed."""
    folders = folders_of(paths)
    for folder in folders:
        folder.experiment()  # says so if it is no run folder
    tables = [labelled(folder.metrics(), folder) for folder in folders]
    if pd.concat([table[LABELS].drop_duplicates() for table in tables]).duplicated().any():
        pairs = zip(tables, folders, strict=True)
        tables = [labelled(table, folder, f"run={folder.path}") for table, folder in pairs]
    rows = pd.concat(tables)
    if rows.empty:
        raise UserError(f"{folders[0].metrics_file} has no evaluation yet")
    if mode is None:
        return rows
    if mode not in (modes := rows["mode"].unique()):
        raise unknown("mode", mode, modes)
    return rows[rows["mode"] == mode]


def curves_of(rows: pd.DataFrame, metric: str = "return") -> list[Curves]:
    if metric not in (metrics := [name for name in rows if name not in NOT_METRICS]):
        raise unknown("metric", metric, map(str, metrics))
    found = []
    for labels, group in rows[[*LABELS, "seed", "step", "failed", metric]].groupby(
        LABELS, sort=False
    ):
        failed = group["seed"][group["failed"]].unique()
        sound = group[~group["seed"].isin(failed)]
        table = sound.pivot(index="seed", columns="step", values=metric).dropna(axis=1)
        named = dict(zip(LABELS, map(str, labels), strict=True))
        seeds, steps = table.index.tolist(), table.columns.tolist()
        found.append(
            Curves(named, seeds, len(failed), list(map(int, steps)), table.to_numpy(float))
        )
    return found


def varying(all_curves: Iterable[Curves], among: Sequence[str]) -> list[str]:
    """Return the labels in which some of the curves differ."""
    table = pd.DataFrame([curves.labels for curves in all_curves])
    return [name for name in among if table[name].nunique() > 1]
