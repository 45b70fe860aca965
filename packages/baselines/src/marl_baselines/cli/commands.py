"""The commands besides `train`. Each is one call of the Python API, and imports only that."""

import json as jsonlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Literal

import marl_baselines
from marl_baselines.analysis.notes import collecting
from marl_baselines.config import ALGORITHMS
from marl_baselines.config.neural import NETWORKS
from marl_baselines.config.presets import presets
from marl_baselines.errors import UserError
from marl_baselines.exploration.registry import STRATEGIES
from marl_baselines.reproductions import REPRODUCTIONS

MOST_LISTED = 30  # ids of a package

Format = Literal["terminal", "markdown", "latex", "csv", "json", "marl-eval"]


def resume(
    folder: Path, /, steps: int | None = None, threads: int | None = None, accept_env: bool = False
) -> None:
    """Finish the runs in a folder, or extend them.

    Args:
        folder: A run folder.
        steps: A new total of steps per run, from the step reached on. No schedule gets longer.
        threads: Cores to use.
        accept_env: Go on even if the environment has changed, and record it as it is now.
    """
    resumed = marl_baselines.resume(folder, steps=steps, threads=threads, accept_env=accept_env)
    check_some_succeeded(resumed)


def sweep(file: Path, /, out: Path, ray: str | None = None, dry_run: bool = False) -> None:
    """Train every point of a grid. Run again, it does only what is new or unfinished.

    Args:
        file: A TOML file of options, with lists of values under `[grid]`.
        out: The run folder of the whole sweep.
        ray: The address of a Ray cluster, or `auto`.
        dry_run: Print the runs and the memory that they need, and train nothing.
    """
    folder = marl_baselines.sweep(file, out, ray=ray, dry_run=dry_run)
    if not dry_run:
        check_some_succeeded(folder)


def evaluate(
    folder: Path,
    /,
    episodes: int = 1_000,
    metric: str = "return",
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
    accept_env: bool = False,
    json: bool = False,
) -> None:
    """Score the saved policies on fresh episodes.

    Args:
        folder: A run folder.
        episodes: Episodes per run and mode.
        metric: `return`, one agent's such as `return_agent_0`, or a figure that the env reports.
        explore: Only this strategy.
        seed: Only this seed.
        variant: Only the points of a sweep with these `name=value` words.
        accept_env: Go on even if the environment plays otherwise than in training.
        json: Print JSON.
    """
    with _notes_on_stderr():
        runs: dict[str, Any] = {"explore": explore, "seed": seed, "variant": variant}
        table = marl_baselines.evaluate(
            folder, episodes=episodes, metric=metric, accept_env=accept_env, **runs
        )
    _print_table(table, "json" if json else "terminal")


def watch(
    folder: Path,
    /,
    video: Path | None = None,
    episodes: int = 3,
    steps: int | None = None,
    every: int = 1,
    explore: str | None = None,
    seed: int | None = None,
    variant: str | None = None,
    mode: str | None = None,
) -> None:
    """Watch the first run that matches, in a window or as a video.

    Args:
        folder: A run folder.
        video: A .gif or .mp4 file to write, in place of a window.
        episodes: Episodes to play.
        steps: Cut each after so many. By default, as in the run's evaluations.
        every: Show one frame in so many.
        explore: The strategy.
        seed: The seed.
        variant: Some `name=value` words of a sweep's point.
        mode: The evaluation mode. By default `sampled` for policy gradients, and else `greedy`.
    """
    run = {"explore": explore, "variant": variant}
    policy = marl_baselines.load_policy(folder, seed=seed, mode=mode, **run)
    from marl_baselines.policies.watching import watched  # it imports torch

    earned = watched(policy, video, episodes, steps, every)
    teams = policy.layout.by_team(earned)
    returns = teams if teams.size else policy.layout.total(earned)[:, None]
    shown = (" against ".join(f"{value:.3f}" for value in episode) for episode in returns)
    played = (
        f"{policy.run.explore}, seed {policy.run.seed}, {policy.mode} {policy.run.variant}".strip()
    )
    print(f"Returns of {played}: {', '.join(shown)}")
    if video:
        print(f"Video: {video}")


def report(
    folders: list[Path],
    /,
    metric: str = "return",
    mode: str | None = None,
    threshold: float | None = None,
    reference: tuple[str, ...] = (),
    compare: bool = False,
    format: Format = "terminal",
    json: bool = False,
) -> None:
    """Print final and best returns and areas under the curve, with intervals over seeds.

    Args:
        folders: Run folders.
        metric: A column of metrics.csv, such as `return_agent_0` in a zero-sum game.
        mode: Only this evaluation mode.
        threshold: Also give the median steps to this return.
        reference: Also score these policies: `random`, or the environment's scripted ones.
        compare: Give instead the chance that one method improves on another.
        format: `marl-eval` is the JSON that the tool of that name reads.
        json: Short for `--format json`.
    """
    if compare and (threshold is not None or reference or format == "marl-eval"):
        raise UserError("--compare goes with none of --threshold, --reference and marl-eval")
    if format == "marl-eval":
        if threshold is not None or reference:
            raise UserError("marl-eval goes with neither --threshold nor --reference")
        with _notes_on_stderr():
            data = marl_baselines.marl_eval_data(folders, mode, metric=metric)
        print(jsonlib.dumps(data))
        return
    with _notes_on_stderr():
        if compare:
            table = marl_baselines.compare(folders, metric=metric, mode=mode)
        else:
            table = marl_baselines.report(
                folders, metric=metric, mode=mode, threshold=threshold, references=reference
            )
    _print_table(table, "json" if json else format)


def plot(
    folders: list[Path],
    /,
    out: Path | None = None,
    metric: str = "return",
    mode: str | None = None,
    reference: tuple[str, ...] = (),
) -> None:
    """Draw learning curves, with bands over seeds.

    Args:
        folders: Run folders.
        out: A .png, .pdf or .svg file. By default, METRIC.png in the first folder.
        metric: A column of metrics.csv.
        mode: Only this evaluation mode.
        reference: Draw these policies as lines: `random`, or the environment's scripted ones.
    """
    out = out or Path(*folders[:1], f"{metric}.png")
    with _notes_on_stderr():
        marl_baselines.plot(folders, out=out, metric=metric, mode=mode, references=reference)
    print(f"Picture: {out}")


def reproduce(
    name: str,
    /,
    scale: Literal["smoke", "laptop", "paper"] = "laptop",
    out: Path | None = None,
    task: tuple[str, ...] = (),
    preset: str | None = None,
    threads: int | None = None,
) -> None:
    """Rerun a published experiment, with pictures and results.json. Run again, it resumes.

    Args:
        name: One of those that `marl list` shows.
        scale: `smoke` only proves that it runs, `laptop` fits two cores, `paper` is as published.
        out: The folder to write to. By default, runs/NAME-SCALE.
        task: Train only these tasks.
        preset: Other settings than ours, where it has any.
        threads: Cores to use.
    """
    marl_baselines.reproduce(name, scale=scale, out=out, tasks=task, preset=preset, threads=threads)


def list_all() -> None:
    """List the algorithms, strategies, networks, presets, environments and reproductions."""
    from marl_baselines.envs.lookup import environment_packages

    print("Algorithms:", *(f"  {name}: {what}" for name, (_, what) in ALGORITHMS.items()), sep="\n")
    print(f"Strategies: {', '.join(STRATEGIES)}\nNetworks: {', '.join(NETWORKS)}")
    print(f"Presets: {', '.join(presets())}\nEnvironments:")
    for package, ids in environment_packages().items():
        many = f"{len(ids):,} ids, {' to '.join(ids[:1] + ids[-1:])}"
        print(f"  {package}: {many if len(ids) > MOST_LISTED else ', '.join(ids)}")
    print("  others: module:id from Gymnasium, or module:parallel_env from PettingZoo")
    print(
        "Reproductions:", *(f"  {name}: {what}" for name, what in REPRODUCTIONS.items()), sep="\n"
    )


def check_some_succeeded(folder: Any) -> None:
    """Let a script tell by the exit status that it has got nothing."""
    if folder.metrics().groupby(["variant", "explore", "seed"])["failed"].any().all():
        sys.exit("marl: every run failed")


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    """Keep standard output for the result. An environment may print, too."""
    with collecting() as notes, redirect_stdout(sys.stderr):
        try:
            yield
        finally:  # they may explain an error
            for note in notes:
                print(f"marl: {note}")


def _print_table(table: Any, style: str) -> None:
    from marl_baselines.analysis.formats import formatted

    print(formatted(table, style))


COMMANDS: dict[str, Callable[..., None]] = {
    "resume": resume,
    "sweep": sweep,
    "evaluate": evaluate,
    "watch": watch,
    "report": report,
    "plot": plot,
    "reproduce": reproduce,
    "list": list_all,
}
