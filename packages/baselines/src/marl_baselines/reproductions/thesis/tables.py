"""Tables 5.5 and 5.6, ours beside the thesis's, and the pass marks."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from tabulate import tabulate

from marl_baselines.analysis.statistics import mean_interval
from marl_baselines.config.values import described
from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.thesis.protocol import (
    HARD,
    MODES,
    PRESETS,
    TABLE_5_5,
    TABLE_5_6,
    AllCurves,
    published,
)
from marl_baselines.runs.folder import RunFolder

EASY_MARK = 0.80
# On 10x10-4f, an independent prototype's final returns at 2.5e6 steps, less 0.07.
HARD_MARKS = {
    "greedy": dict(zip(MODES, [0.73, 0.77, 0.78, 0.58, 0.57], strict=True)),
    "dropout": {"thompson": 0.77, "autoregressive": 0.78},
}


def write(study: Study, curves: AllCurves, timed: Sequence[RunFolder]) -> None:
    rows = [row for task in TABLE_5_5 for row in _returns(study, curves, task)]
    parts = [
        "## Table 5.5",
        "`final` is the mean return of the last policies, with its 95% interval. `best` is the "
        "thesis's statistic, the highest point of the seed-averaged curve. Both are in the "
        "thesis's modes: " + ", ".join(f"{name} `{mode}`" for name, mode in MODES.items()) + ".",
        tabulate(rows, ["task", "", *MODES], "github", disable_numparse=True),
    ]
    if rates := _rates(timed):
        for (explore, rate), theirs in zip(rates.items(), TABLE_5_6, strict=True):
            study.record(f"Table 5.6, {explore}: steps/s", round(rate), theirs)
        rows = [
            [name, *(f"{x:,.0f}" for x in row)]
            for name, row in [("ours", rates.values()), ("thesis", TABLE_5_6)]
        ]
        parts += ["## Table 5.6", "Steps per second of one stack on 8x8-2f, evaluation included."]
        parts.append(tabulate(rows, ["", *MODES], "github", disable_numparse=True))
    for group in PRESETS[study.preset]:
        if group.guessed:
            parts.append(
                f"Settings of {', '.join(group.explore)}. "
                f"From the thesis: {described(group.stated)}. "
                f"Our guesses: {described(group.guessed)}, and the defaults for the rest."
            )
    study.write("tables.md", "\n\n".join(parts))


def _returns(study: Study, curves: AllCurves, task: str) -> list[list[str]]:
    if (task, "epsilon", "greedy") not in curves:
        return []
    rows: dict[str, list[str]] = defaultdict(list)
    for explore, mode in MODES.items():
        found, theirs = curves[task, explore, mode], published(task, explore)
        final, best = found.final.mean(), found.values.mean(0).max()
        low, high = mean_interval(found.final)
        rows["final"].append(f"{final:.2f} [{max(0, low):.2f}, {min(1, high):.2f}]")
        for same in ("greedy", "noisy"):
            rows[f"final, all `{same}`"].append(f"{curves[task, explore, same].final.mean():.2f}")
        rows["best"].append(f"{best:.3f}")
        rows["best, thesis"].append("" if theirs is None else f"{theirs:.3f}")

        cell, judged = f"{task}, {explore}", study.preset == "tuned"
        beaten = final > theirs if judged and theirs is not None else None
        study.record(
            f"{cell}, {mode}: final return, against the thesis's best", final, theirs, beaten
        )
        study.record(f"{cell}, {mode}: best mean return, the thesis's statistic", best, theirs)
        if judged and task not in HARD:
            study.at_least(f"{cell}, {mode}: final return", final, EASY_MARK)
        for marked, marks in HARD_MARKS.items():
            if judged and task == "10x10-4f" and explore in marks:
                value = curves[task, explore, marked].final.mean()
                study.at_least(f"{cell}, {marked}: final return", value, marks[explore])
    return [[task * (at == 0), name, *row] for at, (name, row) in enumerate(rows.items())]


def _rates(folders: Sequence[RunFolder]) -> dict[str, float]:
    """Take the median time between evaluations, which leaves out compiling and any pause."""
    rates: dict[str, list[float]] = defaultdict(list)
    for folder in folders:
        sizes = {name: len(x["runs"]) for x in folder.made_with()["stacks"] for name in x["runs"]}
        rows = folder.metrics().query("mode == 'greedy'").groupby(["explore", "seed"])
        for run in folder.experiment().runs:
            steps, seconds = (
                rows.get_group((run.explore, run.seed))[["step", "seconds"]].diff().median()
            )
            rates[run.explore].append(sizes[run.name] * steps / max(seconds, 0.01))
    return {explore: fmean(values) for explore, values in rates.items()}
