"""The three ways to start training: `train`, `resume` and `sweep`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from marl_baselines.config import Config
from marl_baselines.config_file import read_experiment
from marl_baselines.errors import UserError
from marl_baselines.experiment import Experiment
from marl_baselines.runs.folder import RunFolder, StrPath
from marl_baselines.training.job import Job, hardware_for


def train(config: Config, *, quiet: bool = False) -> RunFolder:
    """Train every strategy on every seed, in a new run folder.

    Raises `UserError` before anything is written if the job cannot run.
    """
    return train_experiment(Experiment.of(config), quiet)


def train_experiment(experiment: Experiment, quiet: bool = False) -> RunFolder:
    out = experiment.config.out
    folder = RunFolder(out) if out else RunFolder.unused(experiment.algorithm)
    folder.check_unused()
    experiment.check_all_count()
    return _train_and_report(experiment, folder, quiet)


def resume(
    path: StrPath,
    *,
    steps: int | None = None,
    threads: int | None = None,
    accept_env: bool = False,
    quiet: bool = False,
) -> RunFolder:
    """Finish the runs in a folder, or end them at `steps`, from the step that they have reached on.

    Schedules stay as they were, unless they were never set and would outlast a shorter run.
    An environment that has changed is refused, or with `accept_env` recorded as it is now.
    """
    folder = RunFolder(path)
    experiment = folder.experiment().completed()
    options = {
        **experiment.options,
        "device": "cpu" if experiment.config.device == "cpu" else "auto",
    }
    if steps is not None:
        if "steps" in experiment.grid:
            raise UserError(f"the grid of {folder.path} varies steps, so it cannot be extended")
        experiment = experiment.ending_at(steps)
        options["steps"] = experiment.options["steps"]
    if threads is not None:
        options["threads"] = threads
    experiment = replace(experiment, options=options)
    return _train_and_report(experiment, folder, quiet, extending=True, accept_env=accept_env)


def sweep(
    file: StrPath,
    out: StrPath,
    *,
    ray: str | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> RunFolder:
    """Train every point of a file's grid. Called again, it does only what is new or unfinished."""
    experiment, folder = read_experiment(Path(file)), RunFolder(out)
    # A folder that has kept its state so far does not lose it by gaining runs.
    kept = folder.config_file.exists() and folder.experiment().config.keep_state
    experiment = replace(experiment, options={"keep_state": kept, **experiment.options})
    if not folder.config_file.exists():  # runs that have begun may be finished as they are
        experiment.check_all_count()
    if not dry_run:
        return _train_and_report(experiment, folder, quiet, ray=ray)
    with hardware_for(experiment, ray) as hardware:
        job = Job(experiment, folder, hardware)
    for number, stack in enumerate(job.left.stacks):
        for run in stack.runs:
            plain_console(quiet).print(
                f"stack {number}: {run.explore} seed={run.seed} {run.variant}"
            )
    plain_console(quiet).print(job.summary())
    return folder


def plain_console(quiet: bool) -> Console:
    return Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


def carry_out(
    experiment: Experiment,
    folder: RunFolder,
    console: Console,
    *,
    extending: bool = False,
    accept_env: bool = False,
    ray: str | None = None,
) -> None:
    with hardware_for(experiment, ray) as hardware:
        # A new job is checked before its folder exists; an old one is read under the lock.
        job = None if folder.config_file.exists() else Job(experiment, folder, hardware)
        with folder.locked():
            if job is None:
                job = Job(experiment, folder, hardware, extending, accept_env)
            else:
                folder.check_unused()
            console.print(job.summary())
            job.run(console)


def _train_and_report(
    experiment: Experiment, folder: RunFolder, quiet: bool, **how: Any
) -> RunFolder:
    console = plain_console(quiet)
    carry_out(experiment, folder, console, **how)
    # It takes a second to import, for which the first step need not wait.
    from marl_baselines.analysis.summary import summarise

    console.print(summarise(folder))
    return folder
