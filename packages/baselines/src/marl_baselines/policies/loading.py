"""Choosing runs from a folder, and bringing back their networks."""

from collections.abc import Sequence

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.learner import NeuralLearner
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import Learner, learner_of
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.trial import tried, untried
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run, env_key
from marl_baselines.migrations.tensors import load_snapshot
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import read_notes
from marl_baselines.training.environments import check_unchanged


def choose_runs(
    folder: RunFolder, explore: str | None, seed: int | None, variant: str | None
) -> list[Run]:
    """Return the runs that match. `variant` is some `name=value` words of a sweep's grid."""
    runs = folder.experiment().runs
    if explore is not None and explore not in (known := runs[0].config.explore):
        raise unknown(f"strategy in {folder.path}:", explore, known)
    words = set((variant or "").split())
    chosen = [
        run
        for run in runs
        if explore in (None, run.explore)
        and seed in (None, run.seed)
        and words <= set(run.variant.split())
    ]
    if not chosen:
        asked = " ".join(sorted(words) + [f"seed={seed}"] * (seed is not None))
        points = f"its first point is {runs[0].variant}" if runs[0].variant else "it has no grid"
        raise UserError(
            f"{folder.path} has no run with {asked}; its seeds are {runs[0].seed} to "
            f"{runs[-1].seed}, and {points}"
        )
    return chosen


def restored(
    folder: RunFolder, runs: Sequence[Run], *, playing: bool = True, checked: bool = True
) -> Learner:
    """Return a learner on the CPU with the saved policies of runs that share a config.

    The environment must be the one that they trained on: by its spaces, and by `playing` it.
    """
    config = runs[0].config
    record = folder.env_records().get(env_key(config.env, config.env_options))
    task = find_task(config.env, config.env_options)
    trial = tried(task, record) if playing or record is None else untried(task, record)
    check_unchanged(trial, record if record and checked else {}, folder)
    learner = learner_of(config)(Problem.of(config, trial).stack(runs, Backend()))
    for index, (file, row) in enumerate(folder.saved_policies(runs)):
        load_snapshot(file, learner, index, row)
        if isinstance(learner, NeuralLearner):  # a mode may follow a schedule
            learner.step[index] = read_notes(file)["step"]
    return learner
