"""Bringing back the policies of a run folder."""

from collections.abc import Mapping, Sequence
from typing import Any

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import Learner, make_learner
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.trial import Trial, tried, untried
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run, env_key
from marl_baselines.migrations.tensors import load_snapshot
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import read_notes


def check_unchanged(trial: Trial, record: Mapping[str, Any], folder: RunFolder) -> None:
    if how := trial.change_since(record):
        raise UserError(
            f"{trial.task.name} is not the environment that {folder.path} was trained on: it "
            f"{how}. If that is meant, record it by `marl resume --accept-env`"
        )


def restored(
    folder: RunFolder,
    runs: Sequence[Run],
    *,
    playing: bool = True,
    checked: bool = True,
    device: str = "cpu",
) -> Learner:
    """Return a learner with the saved policies of runs that share a config.

    The environment must be the one that they trained on: by its spaces, and by `playing` it.
    """
    config = runs[0].config
    record = folder.env_records().get(env_key(config.env, config.env_options))
    task = find_task(config.env, config.env_options)
    trial = tried(task, record) if playing or record is None else untried(task, record)
    check_unchanged(trial, record if record and checked else {}, folder)
    learner: Any = make_learner(Problem.of(config, trial).stack(runs, Backend(device=device)))
    for index, (file, row) in enumerate(folder.saved_policies(runs)):
        load_snapshot(file, learner, index, row)
        if not config.tabular:  # a mode may follow a schedule
            learner.step[index] = read_notes(file)["step"]
    return learner  # type: ignore[no-any-return]
