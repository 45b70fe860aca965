"""Papoudakis et al. 2021: today's baselines on seven foraging tasks, with the team's reward."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from marl_baselines.analysis.statistics import mean_interval
from marl_baselines.reproductions.study import Study

# The best returns of QMIX and MAPPO in that paper, as we have them second-hand.
TASKS = {
    "8x8-2p-2f-coop": (0.96, 1.00),
    "2s-8x8-2p-2f-coop": (1.00, 0.85),
    "10x10-3p-3f": (0.84, 0.99),
    "2s-10x10-3p-3f": (0.90, 0.72),
    "15x15-3p-5f": (0.09, 0.77),
    "15x15-4p-3f": (0.15, 0.96),
    "15x15-4p-5f": (0.25, 0.70),
}
FIRST, _, _, *PAPER_ONLY = TASKS
WITHIN, SOLVED = 0.05, 0.9


class Learner(NamedTuple):
    mode: str  # the policy that it trains
    paper_steps: int
    laptop_steps: tuple[int, ...]  # on the first tasks


LEARNERS = {
    "qmix": Learner("greedy", 2_000_000, (1_600_000, 2_800_000, 3_000_000)),
    "mappo": Learner("sampled", 20_000_000, (6_000_000, 4_000_000, 8_000_000)),
    "iql": Learner("greedy", 2_000_000, (1_600_000,)),
    "vdn": Learner("greedy", 2_000_000, (1_600_000,)),
    "ippo": Learner("sampled", 20_000_000, (4_000_000,)),
}


def run(study: Study) -> None:
    budgets = {task: _budgets(study, task) for task in TASKS}
    tasks = [x for x in TASKS if study.covers(x, *(f"{x}-{y}" for y in budgets[x]))]
    table = []
    title = "Foraging: mean and range over seeds, Q-learners greedy and PPO sampled"
    with study.panels("foraging-benchmark", title, len(tasks)) as panels:
        for task, panel in zip(tasks, panels, strict=True):
            for algorithm, steps in budgets[task].items():
                rows = _train(study, task, algorithm, steps)
                own = rows[rows["mode"] == LEARNERS[algorithm].mode]
                study.band(panel, own, "return", algorithm, f"C{list(LEARNERS).index(algorithm)}")
                table.append(_judged(study, task, algorithm, rows))
            panel.set(title=task, xlabel="steps", ylabel="return", ylim=(-0.03, 1.03))
    study.write("tables.md", tabulate(table, "keys", "github", disable_numparse=True))


def _budgets(study: Study, task: str) -> dict[str, int]:
    """At `laptop` scale, a task beyond the first three trains as the third does."""
    at = min(2, list(TASKS).index(task))
    laptop = {x: y.laptop_steps[at] for x, y in LEARNERS.items() if at < len(y.laptop_steps)}
    paper = {name: learner.paper_steps for name, learner in LEARNERS.items()}
    return study.by_scale(dict.fromkeys(laptop, 400), laptop, paper)


def _train(study: Study, task: str, algorithm: str, steps: int) -> pd.DataFrame:
    options: dict[str, Any] = {"env": f"Foraging-{task}-v1", "env_options": {"shared_reward": True}}
    options |= {"seeds": study.by_scale(2, 3, 5), "steps": steps}
    options |= {"eval_interval": steps // 40, "eval_episodes": 100}
    # With no memory, a greedy agent that sees no food is easily stuck. One that samples is not.
    options["recurrent"] = task.startswith("2s") and LEARNERS[algorithm].mode == "greedy"
    if study.scale == "smoke":
        options |= {"envs": 20, "eval_interval": steps, "eval_episodes": 2, "final_episodes": 2}
        if LEARNERS[algorithm].mode == "greedy":
            options |= {"warmup_steps": 200, "replay_size": 400, "batch_size": 16}
    return study.train(f"{task}-{algorithm}", algorithm, None, **options).metrics()


def _judged(study: Study, task: str, algorithm: str, rows: pd.DataFrame) -> dict[str, str]:
    """Record the results of a learner on a task, and return its row of the table."""
    mode, last = LEARNERS[algorithm].mode, rows.query("step == step.max()")
    finals = last[last["mode"] == mode]["return"].to_numpy()
    name = f"{task}, {algorithm}: mean {mode} return"
    published = dict(zip(("qmix", "mappo"), TASKS[task], strict=True)).get(algorithm)
    if published is not None:
        holds = finals.mean() >= published - WITHIN
        study.record(f"{name} (at most {WITHIN} below)", finals.mean(), published, holds)
    elif task == FIRST:
        study.at_least(name, finals.mean(), SOLVED)
    else:
        study.record(name, finals.mean())
    if task == FIRST:
        solved = rows[(rows["mode"] == mode) & (rows["return"] >= SOLVED)]
        firsts = solved.groupby("seed")[["step", "seconds"]].min().reindex(last["seed"].unique())
        for unit, median in firsts.fillna(np.inf).median().items():
            study.record(f"{task}, {algorithm}: {unit} until {SOLVED}, median of seeds", median)
    low, high = np.clip(mean_interval(finals), 0, 1)
    others = last[last["mode"] != mode]
    return {
        "task": task,
        "learner": algorithm,
        "steps": f"{last['step'].max() / 1e6:.2g} million",
        "return": f"{finals.mean():.3f} [{low:.2f}, {high:.2f}] {mode}",
        "other mode": f"{others['return'].mean():.3f} {others['mode'].iloc[0]}",
        "published": "" if published is None else f"{published:.2f}",
    }
