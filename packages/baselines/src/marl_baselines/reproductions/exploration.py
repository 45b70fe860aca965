"""The thesis's open ideas: does coordinated exploration help, and more so with more agents?

Every method is judged in the `greedy` mode, so that no noise at test time favours one.
"""

from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from marl_baselines.analysis.curves import Curves, curves_of, read_rows
from marl_baselines.analysis.references import references_of
from marl_baselines.analysis.statistics import contrast_interval, mean_interval
from marl_baselines.envs.lookup import find_task
from marl_baselines.reproductions.study import Study
from marl_baselines.reproductions.verdicts import INCONCLUSIVE, overall, shown, verdict


class Task(NamedTuple):
    env: str
    agents: int
    laptop_steps: int
    options: dict[str, Any]
    best: float = 1.0  # return


THESIS = {"env_options": {"rules": "thesis"}}
# Every food needs all agents. On 5x5, three of them at random would take one in 100,000 steps.
SMALL_BOARD = {"env_options": {"rules": "thesis", "field_size": [4, 4]}}
WAREHOUSE = {"gamma": 0.99, "envs": 20, "eval_episodes": 10, "final_episodes": 100}
TASKS = {
    "8x8-2p-2f-coop": Task("Foraging-8x8-2p-2f-coop-v4", 2, 1_500_000, THESIS),
    "4x4-3p-1f-coop": Task("Foraging-5x5-3p-1f-coop-v4", 3, 800_000, SMALL_BOARD),
    "4x4-4p-1f-coop": Task("Foraging-5x5-4p-1f-coop-v4", 4, 800_000, SMALL_BOARD),
    "rware-tiny-2ag": Task("rware:rware-tiny-2ag-v2", 2, 1_000_000, WAREHOUSE, np.inf),
}
PAPER_ONLY = ("4x4-4p-1f-coop", "rware-tiny-2ag")
# The algorithm, the strategy and other options, by the name of the method's folder.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "epsilon": ("maddpg", "epsilon", {}),
    "central-epsilon": ("maddpg", "central-epsilon", {}),
    "thompson": ("maddpg", "thompson", {}),
    "thompson-prioritised": ("maddpg", "thompson", {"prioritised": True}),
    "autoregressive": ("maddpg", "autoregressive", {}),
    "masac": ("masac", "gumbel", {}),
    "masac-autoregressive": ("masac", "autoregressive", {}),
    "qmix-epsilon": ("qmix", "epsilon", {}),
    "qmix-central-epsilon": ("qmix", "central-epsilon", {}),
}
# Each is a method, and its control.
COORDINATION = [
    ("central-epsilon", "epsilon"),
    ("autoregressive", "thompson"),
    ("masac-autoregressive", "masac"),
    ("qmix-central-epsilon", "qmix-epsilon"),
]
PAIRS = [*COORDINATION, ("thompson-prioritised", "thompson")]

Found = dict[str, dict[str, Curves]]  # by task and method


def run(study: Study) -> None:
    methods = [x for x in METHODS if study.scale == "paper" or METHODS[x][0] != "qmix"]
    tasks = [x for x in TASKS if study.covers(x, *(f"{x}-{method}" for method in methods))]
    for task in tasks:  # say now that rware is missing, and not after the others have trained
        find_task(TASKS[task].env, {})
    found, learned, returns = Found(), [], []
    with study.panels(
        "exploration", "Mean greedy returns, and each seed's last", len(tasks)
    ) as panels:
        for task, panel in zip(tasks, panels, strict=True):
            folders = {method: _train(study, task, method) for method in methods}
            found[task] = {x: curves_of(read_rows(folders[x], "greedy"))[0] for x in methods}
            (random,) = references_of(folders["epsilon"], ["random"]).values()
            for at, (method, curves) in enumerate(found[task].items()):
                (line,) = panel.plot(curves.steps, curves.values.mean(0), label=method)
                beside = np.full_like(curves.final, curves.steps[-1] * (1.03 + 0.02 * at))
                panel.plot(beside, curves.final, ".", color=line.get_color())
                returns.append(_returns(study, task, method, curves))
            beats = [
                mean_interval(x.final)[0] > mean_interval(random)[1] for x in found[task].values()
            ]
            study.record(f"{task}: methods that beat random play", sum(beats), 1, any(beats))
            learned += [task] * any(beats)
            returns.append({"task": task, "method": "random play", "final": f"{random.mean():.3f}"})
            panel.set(title=task, xlabel="steps", ylabel="return")
            panel.ticklabel_format(axis="x", scilimits=(0, 0))
    tables = {
        "Returns": returns,
        "Does it help?": _comparisons(study, found, learned),
        "Does coordination help more with more agents?": _growth(study, found, learned),
    }
    texts = (
        f"## {x}\n\n{tabulate(y, 'keys', 'github', disable_numparse=True)}"
        for x, y in tables.items()
        if y
    )
    study.write("tables.md", "\n\n".join(texts))


def _train(study: Study, name: str, method: str) -> Any:
    (algorithm, explore, own), task = METHODS[method], TASKS[name]
    seeds, steps = study.by_scale((2, 400), (5, task.laptop_steps), (10, 10_000_000))
    options = {"env": task.env, "explore": [explore], "seeds": seeds, "steps": steps}
    options |= {"eval_interval": steps // 20, **task.options, **own}
    if study.scale == "smoke":
        options |= {
            "eval_interval": 400,
            "eval_episodes": 2,
            "final_episodes": 2,
            "eval_length": 10,
        }
        options |= {"warmup_steps": 200, "replay_size": 400, "batch_size": 16}
    return study.train(f"{name}-{method}", algorithm, None, **options)


def _returns(study: Study, task: str, method: str, curves: Curves) -> dict[str, str]:
    row = {"task": task, "method": method}
    for measure, values in [("final", curves.final), ("area", curves.areas)]:
        low, high = np.clip(mean_interval(values), 0, TASKS[task].best)
        row[measure] = f"{values.mean():.2f} [{low:.2f}, {high:.2f}]"
    study.record(f"{task}, {method}: mean greedy return", curves.final.mean())
    return row | {"seeds": " ".join(f"{x:.2f}" for x in curves.final) + " NaN" * curves.failed}


def _judged(added: list[Curves], subtracted: list[Curves], decides: bool) -> dict[str, str]:
    """Judge a sum of means, less another, by the final return and by the area under the curve."""
    row, verdicts = {}, []
    for measure, name in [("final", "final"), ("areas", "area")]:
        plus, minus = ([getattr(x, measure) for x in side] for side in (added, subtracted))
        low, high = contrast_interval(plus, minus)
        seeds = min(map(len, plus + minus))
        verdicts.append(verdict(low, high, seeds) if decides else INCONCLUSIVE)
        difference = sum(map(np.mean, plus)) - sum(map(np.mean, minus))
        row[name] = shown(difference, low, high, verdicts[-1])
    return row | {"verdict": overall(verdicts)}


def _comparisons(study: Study, found: Found, learned: list[str]) -> list[dict[str, str]]:
    """A task on which nothing beats random play decides nothing."""
    rows = []
    for method, control in PAIRS:
        for task, curves in found.items():
            if method in curves:
                row = _judged([curves[method]], [curves[control]], task in learned)
                study.record(f"{task}: {method} beats {control}", row["verdict"])
                rows.append({"method": method, "control": control, "task": task, **row})
    return rows


def _growth(study: Study, found: Found, learned: list[str]) -> list[dict[str, str]]:
    """Compare a method's lead over its control with the lead that it has on the first task."""
    rows, first = [], next(iter(TASKS))
    larger = [x for x in found if first in found and TASKS[x].agents > TASKS[first].agents]
    for method, control in COORDINATION:
        for task in [x for x in larger if method in found[x]]:
            few, many = found[first], found[task]
            sides = [many[method], few[control]], [many[control], few[method]]
            row = _judged(*sides, decides={first, task} <= set(learned))
            study.record(f"{task}: {method} gains more than with two agents", row["verdict"])
            rows.append({"method": method, "control": control, "task": task, **row})
    return rows
