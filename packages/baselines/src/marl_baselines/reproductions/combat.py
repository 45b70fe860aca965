"""Peng et al. 2017: BiCNet learns to fight without demonstrations, in a game of our own.

No statistic means anything alone: standing still has no contact. Read each beside the win rate.
"""

from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from marl_baselines.engine.loading import restored
from marl_baselines.envs.lookup import find_task
from marl_baselines.reproductions.study import Study, median_of
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.evaluation import Evaluator

ENV = "Combat-v0"
CHANNELS = {"BiCNet": "gru", "independent": "none", "CommNet": "mean"}


class Scenario(NamedTuple):
    steps: int
    scripts: list[str]  # the best one last
    at_least: dict[str, float]
    at_most: dict[str, float]
    options: dict[str, Any]
    stretch: bool = False  # one seed, no controls, and marks that are only aims


# To focus their fire, marines learn to aim far to one side, which the usual penalty prevents.
AIMING = {"logit_penalty": 0.01}
TASKS = {
    "zergling": Scenario(1_200_000, ["closest", "kite"], {"won": 0.8}, {"contact": 0.02}, {}),
    "zealot": Scenario(
        500_000, ["closest", "kite"], {"won": 0.9, "flee_contrast": 0.3}, {"taken": 60}, {}
    ),
    "5v5": Scenario(
        400_000, ["closest", "weakest", "no-overkill"], {"won": 0.7}, {"wounded": 2}, AIMING
    ),
    "15v16": Scenario(
        600_000, ["closest", "no-overkill"], {"won": 0.3}, {"wounded": 5}, AIMING, True
    ),
    "dropships": Scenario(
        1_000_000, ["closest", "ferry"], {"won": 0.6, "rescue": 0.7}, {}, {}, True
    ),
}


def run(study: Study) -> None:
    tasks = [x for x in TASKS if study.covers(x, *(f"{x}-{y.lower()}" for y in _learners(x)))]
    tables = []
    with study.panels("combat", "Combat: the share of games won", len(tasks)) as panels:
        for name, panel in zip(tasks, panels, strict=True):
            found = _scenario(study, name, TASKS[name], panel)
            tables.append(f"## {name}\n\n{tabulate(found, 'keys', 'github', floatfmt='.3g')}")
    study.write("tables.md", "\n\n".join(tables))


def _learners(task: str) -> dict[str, str]:
    return {"BiCNet": "gru"} if TASKS[task].stretch else CHANNELS


def _scenario(study: Study, name: str, scenario: Scenario, panel: Any) -> pd.DataFrame:
    steps, episodes = study.by_scale((256, 2), (scenario.steps, 1_000), (4 * scenario.steps, 1_000))
    game = {"scenario": name, "aim": "cartesian"}
    options: dict[str, Any] = {"env": ENV, "env_options": game, "steps": steps, **scenario.options}
    options |= {"eval_interval": max(256, steps // 20), "final_episodes": episodes}
    if study.scale == "smoke":
        options |= {"warmup_steps": 128, "eval_episodes": 2, "eval_length": 10, "replay_size": 256}
    vector: Any = find_task(ENV, game).vector(episodes)
    with closing(vector):
        statistics = vector.envs.game.statistics
        found = {x: statistics(_played(vector, x)) for x in ["random", *scenario.scripts]}
    for learner, channel in _learners(name).items():
        seeds = 1 if scenario.stretch or channel != "gru" else study.by_scale(1, 3, 5)
        folder = study.train(
            f"{name}-{learner.lower()}", "bicnet", channel=channel, seeds=seeds, **options
        )
        rows = folder.metrics().query("mode == 'greedy'")
        study.band(panel, rows, "won", learner)
        by_seed = [statistics(row) for _, row in rows.query("step == step.max()").iterrows()]
        found[learner] = pd.DataFrame(by_seed).median().to_dict()
        if channel == "gru":
            study.animate(name, folder)
            _judge(study, f"{name}, BiCNet, {median_of(seeds)}", scenario, found[learner])
        if name == "dropships":
            won = _won_without_loading(folder, episodes)
            study.record("dropships, BiCNet: won, if loading is disabled (at most)", won, 0.1)
    shown = [*scenario.at_least, *scenario.at_most]
    for player in [x for x in found if x != "BiCNet"]:
        for figure in shown:
            study.record(f"{name}, {player}: {figure}", found[player][figure])
    for script, dashes, label in [(-1, "--", "the best script"), (0, ":", "attack the closest")]:
        level = found[scenario.scripts[script]]["won"]
        panel.axhline(level, color="0.4", linestyle=dashes, linewidth=1, label=label)
    panel.set(xlabel="steps", title=name, ylim=(-0.03, 1.03))
    panel.ticklabel_format(axis="x", scilimits=(0, 0))
    return pd.DataFrame(found).T[shown]


def _judge(study: Study, who: str, scenario: Scenario, found: dict[str, float]) -> None:
    for judge, marks in [(study.at_least, scenario.at_least), (study.at_most, scenario.at_most)]:
        for figure, mark in marks.items():
            judge(f"{who}: {figure}", found[figure], mark)
            if scenario.stretch:
                study.results[-1]["holds"] = None


def _played(vector: Any, script: str) -> dict[str, Any]:
    """Return what the game reports at the end of each slot's first episode."""
    space, rng = vector.envs.action_space, np.random.default_rng(0)
    act = vector.envs.scripted_policies(0).get(script, lambda: rng.uniform(-1, 1, space.shape))
    vector.reset(range(space.shape[0]))
    playing, ends = np.ones(space.shape[0], np.bool_), dict[str, Any]()
    while playing.any():
        outcome = vector.step(act())
        ends = {x: np.where(playing, now, ends.get(x, 0)) for x, now in vector.reports().items()}
        playing &= ~(outcome.terminated | outcome.truncated)
    return ends


def _won_without_loading(folder: RunFolder, episodes: int) -> float:
    """Say whether the trained team needs its dropships."""
    learner = restored(folder, folder.experiment().runs)
    stack = learner.stack
    learner.stack = replace(stack, task=find_task(ENV, {**stack.task.options, "loading": False}))
    with stack.backend.active(), closing(Evaluator(learner, learner.modes()[:1])) as evaluator:
        reports = evaluator.scores("evaluation without loading", episodes).reports
    return float(reports[..., stack.layout.reports.index("won")].mean())
