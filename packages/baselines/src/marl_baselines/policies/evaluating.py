"""Scoring saved policies on fresh episodes."""

from contextlib import closing
from functools import cache
from itertools import groupby
from typing import Any

import pandas as pd

from marl_baselines.analysis.curves import curves_of, labelled
from marl_baselines.analysis.tables import final_row, with_teams
from marl_baselines.engine.loading import restored
from marl_baselines.errors import EnvError, UserError
from marl_baselines.policies.choosing import choose_runs
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.runs.tensor_file import read_notes
from marl_baselines.training.evaluation import Evaluator

MOST_EPISODES = 10_000_000
NETWORKS_AT_ONCE, TABLES_AT_ONCE = 10, 1_000


def evaluate(
    path: StrPath,
    *,
    episodes: int = 1_000,
    metric: str = "return",
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
    accept_env: bool = False,
) -> pd.DataFrame:
    """Play episodes that no run has met, in every mode. Returns a row per strategy and mode.

    An environment that plays otherwise than in training is refused, but for `accept_env`.
    """
    if not 1 <= episodes <= MOST_EPISODES:
        raise UserError(f"episodes must be from 1 to {MOST_EPISODES:,}, got {episodes}")
    folder, rows = RunFolder(path), []
    chosen = choose_runs(folder, explore, seed, variant)
    files = {run.key: x for run, (x, _) in zip(chosen, folder.saved_policies(chosen), strict=True)}
    saved = [run for run in chosen if files[run.key].exists()] or chosen
    step_of = cache(lambda file: read_notes(file)["step"])
    steps = {run.key: step_of(files[run.key]) for run in saved}
    at_once = TABLES_AT_ONCE if chosen[0].config.tabular else NETWORKS_AT_ONCE
    for _, group in groupby(saved, lambda run: (run.explore, run.variant)):
        alike = list(group)
        for first in range(0, len(alike), at_once):
            runs = alike[first : first + at_once]
            learner = restored(folder, runs, checked=not accept_env)
            failed, backend = learner.failed(), learner.stack.backend
            with (
                backend.active(),
                learner.stack.task.explained(EnvError),
                closing(Evaluator(learner, learner.modes())) as evaluator,
            ):
                found = evaluator.scores("evaluation of a saved policy", episodes)
            figures = found.figures(learner.stack.layout)
            for (index, mode), measured in zip(evaluator.lanes, figures, strict=True):
                row = dict(zip(("variant", "explore", "seed"), runs[index].key, strict=True))
                row |= {"mode": mode, "step": steps[runs[index].key], "failed": failed[index]}
                rows.append(row | measured)
    scores = labelled(pd.DataFrame(rows), folder)
    # In an unfinished folder, seeds that were saved at different steps are not averaged.
    table: list[dict[str, Any]] = []
    for _, part in scores.groupby("step"):
        means = list(map(final_row, curves_of(part, metric)))
        table += with_teams(means, part) if metric == "return" else means
    return pd.DataFrame([row | {"episodes": episodes} for row in table])
