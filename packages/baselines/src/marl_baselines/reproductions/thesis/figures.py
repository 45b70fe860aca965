"""Figures 5.3 to 5.9, and one more with the same evaluation mode for all."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from matplotlib.ticker import EngFormatter
from scipy import stats

from marl_baselines.analysis.curves import Curves
from marl_baselines.envs.lookup import find_task
from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.thesis.protocol import (
    HARD,
    MODES,
    TASKS,
    WINDOW,
    AllCurves,
    published,
    smoothed,
)

FREE, COOPERATIVE = ["8x8-2f", "8x8-3f"], ["6x6-1f-coop", "8x8-2f-coop"]
FIGURES = {
    "5.4": (FREE, list(MODES)[:3]),
    "5.5": (COOPERATIVE, list(MODES)[:3]),
    "5.6": (FREE, list(MODES)[:4]),
    "5.7": (COOPERATIVE, list(MODES)[:4]),
    "5.9": (["10x10-4f", "6x6-1f-coop"], list(MODES)[3:]),
}
BOARDS = {  # (row, column, level). The first is the board that section 5.2 spells out.
    "each food needs both agents": {
        "foods": [(1, 3, 4), (4, 5, 4)],
        "agents": [(5, 1, 2), (5, 7, 2)],
    },
    "either agent can take each": {
        "foods": [(2, 2, 1), (5, 4, 2)],
        "agents": [(1, 6, 2), (6, 1, 2)],
    },
}
SMOOTHING = f"mean and standard error over seeds, moving average of {WINDOW} evaluations"


def draw(study: Study, curves: AllCurves) -> None:
    _boards(study)
    trained = {task for task, _, _ in curves}
    for number, (all_tasks, strategies) in FIGURES.items():
        if tasks := [task for task in all_tasks if task in trained]:
            with study.picture(
                f"figure-{number}", f"Figure {number}\n{SMOOTHING}", len(tasks)
            ) as panels:
                for task, panel in zip(tasks, panels, strict=True):
                    _as_in_the_thesis(panel, curves, task, strategies)
    if "8x8-4f" in trained:
        with study.picture("figure-5.8", f"Figure 5.8: autoregressive\n{SMOOTHING}") as (panel,):
            for colour, mode in (("C4", "dropout"), ("C1", "coordinated"), ("C7", "greedy")):
                label = mode if mode == "coordinated" else f"decentralised ({mode})"
                _curve(panel, curves["8x8-4f", "autoregressive", mode], "8x8-4f", label, colour)
    if tasks := [task for task in HARD if task in trained]:
        title = f"The same evaluation for all\n{SMOOTHING}"
        with study.picture("same-mode", title, columns=2, rows=len(tasks)) as panels:
            places = [(task, mode) for task in tasks for mode in ("greedy", "noisy")]
            for (task, mode), panel in zip(places, panels, strict=True):
                for at, explore in enumerate(MODES):
                    _curve(panel, curves[task, explore, mode], f"{task}, {mode}", explore, f"C{at}")


def _as_in_the_thesis(panel: Any, curves: AllCurves, task: str, strategies: Sequence[str]) -> None:
    for explore in strategies:
        colour, mode = f"C{list(MODES).index(explore)}", MODES[explore]
        _curve(panel, curves[task, explore, mode], task, f"{explore} ({mode})", colour)
        if (level := published(task, explore)) is not None:
            panel.axhline(level, color=colour, linestyle="--", linewidth=1)
    panel.plot([], [], "--", color="0.3", linewidth=1, label="the thesis's best")


def _curve(panel: Any, curves: Curves, title: str, label: str, colour: str) -> None:
    values = smoothed(curves)
    mean, error = values.mean(0), stats.sem(values)
    panel.plot(curves.steps, mean, color=colour, label=label)
    panel.fill_between(curves.steps, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
    panel.set(xlabel="steps", ylabel="return", ylim=(-0.02, 1.02))
    panel.set_title(f"{title}, {len(values)} seeds", fontsize=10)
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))


def _boards(study: Study) -> None:
    env = find_task(TASKS["8x8-2f"], {}).single(render_mode="rgb_array").env
    with closing(env), study.picture("figure-5.3", "Figure 5.3: level-based foraging", 2) as panels:
        for (title, board), panel in zip(BOARDS.items(), panels, strict=True):
            env.reset(seed=0, options=board)
            panel.imshow(env.render())
            panel.set_title(title, fontsize=10)
            panel.axis("off")
