"""A training job from start to end."""

import platform
import time
from dataclasses import asdict, replace
from importlib.metadata import entry_points, version
from typing import Any

from rich.console import Console

from marl_baselines.config import MaddpgConfig
from marl_baselines.report.curves import curves_of
from marl_baselines.report.plot import draw_curves
from marl_baselines.report.table import final_table
from marl_baselines.runs.folder import RunFolder, create_folder
from marl_baselines.runs.metrics import Row, write_metrics
from marl_baselines.training.driver import News
from marl_baselines.training.plan import Plan, plan
from marl_baselines.training.progress import Progress
from marl_baselines.training.workers import run_stacks

SECONDS_PER_WRITE = 5


def train(config: MaddpgConfig, *, quiet: bool = False) -> RunFolder:
    """Train every strategy on every seed, and return the run folder.

    Raises `UserError` before anything is written if the job cannot run.
    """
    console = Console(quiet=quiet, markup=False, highlight=False, emoji=False)
    job = plan(config)
    config = replace(config, env=job.stacks[0].task.name)  # with its version, if it had none
    folder = create_folder(config, _made_with(job))
    title = " ".join([config.env, *(f"{key}={value}" for key, value in config.env_options.items())])
    console.print(
        f"{config.algorithm} on {title}: {_layout(job)}", *job.notes, sep="\n", soft_wrap=True
    )

    _run(config, job, folder, console)

    curves = curves_of(folder.metrics())
    draw_curves(curves, f"{config.algorithm} on {title}").savefig(folder.curves_file)
    console.print(final_table(curves))
    console.print(f"Returns are means over {config.final_episodes:,} episodes a seed.")
    console.print(
        f"Run folder: {folder.path}\nLearning curves: {folder.curves_file}", soft_wrap=True
    )
    return folder


def _run(config: MaddpgConfig, job: Plan, folder: RunFolder, console: Console) -> None:
    progress = Progress(config.last_step * config.seeds * len(config.explore), console)
    rows: list[Row] = []
    written = time.monotonic()

    def write() -> None:
        rows.sort(key=lambda row: (config.explore.index(row.explore), row.seed, row.step))
        write_metrics(folder.metrics_file, rows)

    def report(news: News) -> None:
        nonlocal written
        progress.update(news)
        rows.extend(news.rows)
        if news.rows and time.monotonic() - written > SECONDS_PER_WRITE:
            write()
            written = time.monotonic()

    try:
        with progress.live:
            run_stacks(job, folder, report)
    finally:
        write()


def _layout(job: Plan) -> str:
    backend, runs = job.stacks[0].backend, sum(len(stack.runs) for stack in job.stacks)
    units = (
        f"{job.workers * backend.threads} core" if backend.device == "cpu" else f"{job.workers} GPU"
    )
    plural = "s" * (job.workers * backend.threads > 1)
    mode = "compiled" if backend.compiled else "eager"
    return f"{runs} run{'s' * (runs > 1)} on {units}{plural}, {mode}, {backend.precision}"


def _made_with(job: Plan) -> dict[str, Any]:
    """Return what else the results depend on."""
    names = ["marl-baselines", "torch", "numpy", "gymnasium"]
    names += [entry.dist.name for entry in entry_points(group="marl.environments") if entry.dist]
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in names},
        "stacks": [
            {"runs": [run.name for run in stack.runs], **asdict(stack.backend)}
            for stack in job.stacks
        ],
    }
