"""Scoring saved policies on fresh episodes."""

from contextlib import closing
from itertools import groupby

import pandas as pd

from marl_baselines.analysis.curves import curves_of, labelled
from marl_baselines.analysis.tables import final_row
from marl_baselines.errors import UserError
from marl_baselines.policies.loading import choose_runs, restored
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.runs.tensor_file import read_notes
from marl_baselines.training.evaluation import Evaluator

MOST_EPISODES = 10_000_000
RUNS_AT_ONCE = 10


def evaluate(
    path: StrPath,
    *,
    episodes: int = 1_000,
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
) -> pd.DataFrame:
    """Play episodes that no run has met, in every mode. Returns a row per strategy and mode."""
    if not 1 <= episodes <= MOST_EPISODES:
        raise UserError(f"episodes must be from 1 to {MOST_EPISODES:,}, got {episodes}")
    folder, rows = RunFolder(path), []
    chosen = choose_runs(folder, explore, seed, variant)
    saved = [run for run in chosen if folder.policy_file(run).exists()] or chosen
    steps = {run.key: read_notes(folder.policy_file(run))["step"] for run in saved}
    for _, group in groupby(saved, lambda run: (run.explore, run.variant)):
        alike = list(group)
        for first in range(0, len(alike), RUNS_AT_ONCE):
            runs = alike[first : first + RUNS_AT_ONCE]
            learner = restored(folder, runs)
            failed, backend = learner.networks.failed(), learner.networks.stack.backend
            with (
                backend.active(),
                closing(Evaluator(learner.networks, learner.modes())) as evaluator,
            ):
                means = evaluator.scores("evaluation of a saved policy", episodes).returns.mean(1)
            for (index, mode), mean in zip(evaluator.lanes, means, strict=True):
                row = dict(zip(("variant", "explore", "seed"), runs[index].key, strict=True))
                step = steps[runs[index].key]
                rows.append(
                    row | {"mode": mode, "step": step, "return": mean, "failed": failed[index]}
                )
    scores = labelled(pd.DataFrame(rows), folder)
    # In an unfinished folder, seeds that were saved at different steps are not averaged.
    curves = [curve for _, part in scores.groupby("step") for curve in curves_of(part)]
    return pd.DataFrame([final_row(curve) | {"episodes": episodes} for curve in curves])
