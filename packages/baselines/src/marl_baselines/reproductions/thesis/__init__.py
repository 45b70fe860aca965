"""Sections 5.2 to 5.5 of Christianos 2019: five ways to explore level-based foraging."""

from marl_baselines.analysis.curves import curves_of, read_rows
from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.thesis import claims, figures, tables
from marl_baselines.reproductions.thesis.protocol import HARD, PRESETS, TASKS, AllCurves
from marl_baselines.runs.folder import RunFolder

__all__ = ["PRESETS", "TASKS", "run"]


def run(study: Study) -> None:
    """Train the tasks asked for. The report also takes in those that the folder already holds."""
    folders = {task: _train(study, task) for task in TASKS}
    curves: AllCurves = {
        (task, found.labels["explore"], found.labels["mode"]): found
        for task in TASKS
        for folder in folders[task]
        for found in curves_of(read_rows(folder))
    }
    failed = sum(found.failed for (_, _, mode), found in curves.items() if mode == "greedy")
    study.at_most("seeds whose loss turned NaN", failed, 0)
    figures.draw(study, curves)
    tables.write(study, curves, folders["8x8-2f"])
    claims.judge(study, curves)


def _train(study: Study, task: str) -> list[RunFolder]:
    laptop = (8, 2_500_000) if task in HARD else (3, 1_500_000)
    seeds, steps = study.by_scale((2, 400), laptop, (10, 10_000_000))
    options = {"seeds": seeds, "steps": steps, "eval_interval": 50_000, "eval_episodes": 20}
    if study.scale == "smoke":
        options |= {"eval_interval": 400, "eval_episodes": 2, "final_episodes": 2}
        options |= {"warmup_steps": 200, "replay_size": 400, "batch_size": 16}
    plans = {}
    for group in PRESETS[study.preset]:
        if explore := [x for x in group.explore if task != "8x8-4f" or x == "autoregressive"]:
            game = {"env": TASKS[task], "env_options": {"rules": "thesis"}, "explore": explore}
            plans[task + group.suffix] = {**group.stated, **group.guessed, **game, **options}
    if not study.covers(task, *plans):
        return []
    return [study.train(name, "maddpg", None, **plan) for name, plan in plans.items()]
