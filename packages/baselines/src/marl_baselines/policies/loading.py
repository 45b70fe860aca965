"""Choosing runs from a folder, and bringing back their networks."""

from collections.abc import Sequence

from marl_baselines.envs.lookup import find_task
from marl_baselines.errors import UserError, unknown
from marl_baselines.experiment import Run
from marl_baselines.exploration.registry import find_strategy
from marl_baselines.learners.registry import LEARNERS, Learner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.backend import Backend
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.tensor_file import load_tensors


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
        raise UserError(
            f"{folder.path} has no run with seed {seed} and variant {variant!r}; its seeds are "
            f"{runs[0].seed} to {runs[-1].seed}, and its first variant is {runs[0].variant!r}"
        )
    return chosen


def restored(folder: RunFolder, runs: Sequence[Run]) -> Learner:
    """Return a learner on the CPU with the saved networks of runs that share a config."""
    config = runs[0].config
    task = find_task(config.env, config.env_options)
    strategies = tuple(find_strategy(run.explore) for run in runs)
    team = task.codec().team
    stack = Stack(runs=tuple(runs), strategies=strategies, task=task, team=team, backend=Backend())
    learner = LEARNERS[config.algorithm](stack)
    for index, run in enumerate(runs):
        load_tensors(folder.policy_file(run), learner.networks.snapshot(index))
    return learner
