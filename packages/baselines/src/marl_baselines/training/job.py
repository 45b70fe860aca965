"""Carrying out an experiment in a folder, from wherever it stands to its end."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from rich.console import Console

from marl_baselines.config.neural import TeamConfig
from marl_baselines.config_file import experiment_text
from marl_baselines.engine.fitting import uses_env_state
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.lookup import find_task
from marl_baselines.envs.roles import described
from marl_baselines.errors import Stopped, UserError, require_extra
from marl_baselines.experiment import Experiment
from marl_baselines.processes import STOP_SIGNALS
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import Event
from marl_baselines.training.environments import Environments
from marl_baselines.training.hardware import Hardware, local_hardware
from marl_baselines.training.logger import Logger, are_finished
from marl_baselines.training.memory import PROCESS_BYTES, gib
from marl_baselines.training.plan import Planner
from marl_baselines.training.progress import Progress
from marl_baselines.training.remaining import remaining
from marl_baselines.training.workers import Report, run_locally


def hardware_for(experiment: Experiment, ray: str | None) -> AbstractContextManager[Hardware]:
    if ray is None:
        return nullcontext(local_hardware(experiment.config))
    require_extra("ray", "ray")
    from marl_baselines.training.cluster import connected

    return connected(ray, experiment.config)


class Job:
    """Making one checks everything and writes nothing."""

    def __init__(
        self,
        experiment: Experiment,
        folder: RunFolder,
        hardware: Hardware,
        extending: bool = False,
        accept_env: bool = False,
    ) -> None:
        if experiment.config.tensorboard:
            require_extra("tensorboard", "tensorboard")
        self.folder, self.hardware = folder, hardware
        earlier = folder.experiment() if folder.config_file.exists() else None
        envs = Environments(folder, folder.env_records() if earlier else {}, accept_env)
        self.planner = Planner(hardware, envs.problem, envs.notes)
        experiment = _with_versioned_envs(experiment)
        if earlier:  # its runs keep what they have derived, even where a default has changed
            experiment = replace(experiment, derived={**earlier.derived, **experiment.derived})
        experiment_text(experiment.completed(), {})  # raises if it cannot be recorded
        for variant, config in experiment.variants.items():
            envs.problem(config)
            if not (earlier and variant in earlier.variants):
                envs.check_new(config)
        self.experiment = experiment.completed(envs.fitted)
        self.left = remaining(self.experiment, folder, self.planner, extending)
        self.workers = self.planner.workers(self.left.stacks) if self.left.stacks else 0
        self.made_with: dict[str, Any] = {
            "versions": self.left.versions,
            "stacks": self.left.records,
        }
        self.made_with["envs"] = envs.records()
        steps = {x.options.get("steps") for x in (earlier or self.experiment, self.experiment)}
        self.is_changed = accept_env or len(steps) > 1  # even if there is nothing to train

    def summary(self) -> str:
        stacks = self.left.stacks
        if not stacks:
            return f"All runs in {self.folder.path} are finished."
        backend, runs = stacks[0].backend, sum(len(stack.runs) for stack in stacks)
        largest = sorted(stack.bytes for stack in stacks)[-self.workers :]
        how = ["compiled" if backend.compiled else "eager", backend.precision]
        if stacks[0].config.tabular:
            how = ["no networks"]
        presets = dict.fromkeys(
            x.preset if x.is_tuned else "none" for x in self.experiment.variants.values()
        )
        lines = [
            f"Preset: {', '.join(presets)}. "
            f"Runs to train: {runs} of {len(self.experiment.runs)}. Stacks: {len(stacks)}, "
            f"{self.workers} at a time on {backend.device} ({', '.join(how)}). "
            f"Memory: about {gib(sum(largest) + self.workers * PROCESS_BYTES)}."
        ]
        teams = [x.config for x in stacks if isinstance(x.config, TeamConfig)]
        lines += dict.fromkeys(config.summary() for config in teams)
        lines += dict.fromkeys(line for stack in stacks for line in _roles(stack))
        return "\n".join(lines + self.planner.notes)

    def run(self, console: Console) -> None:
        """Train what is left. The caller holds the folder's lock."""
        if not (self.left.stacks or self.is_changed):
            return self._drop_state()
        self.folder.record(self.experiment, self.made_with)
        self.folder.rename_files(self.experiment.runs)
        logger = Logger(self.folder, self.experiment, self.left.rows)
        logger.write()  # after a kill, the checkpoints may know more rows than the file
        if not self.left.stacks:
            return self._drop_state()
        progress = Progress(self.left.stacks, self.left.steps, console)
        stacks = {stack.name: stack for stack in self.left.stacks}

        def report(event: Event) -> None:
            progress.update(event)
            logger.add(event.rows)
            if event.rows and event.step == stacks[event.stack].config.last_step:
                logger.write()  # the record that this stack is finished
                self._drop_state(event.stack)

        with _stopping_on_signals(self.folder), progress.live:
            try:
                self._dispatch(report)
            finally:
                logger.write()
        stopped = self.folder.stop_file.exists()
        if stopped and not are_finished(self.experiment.runs, logger.rows.values()):
            raise Stopped(f"stopped and saved; go on by `marl resume {self.folder.path}`")
        return self._drop_state()

    def _dispatch(self, report: Report) -> None:
        if self.hardware.remote:
            from marl_baselines.training.cluster import run_on_cluster

            return run_on_cluster(self.left.stacks, self.folder, report)
        cores = max(1, self.hardware.cores // self.workers)
        stacks = [replace(stack, cores=cores) for stack in self.left.stacks]
        return run_locally(stacks, self.workers, self.folder, report)

    def _drop_state(self, stack: str = "*") -> None:
        if not self.experiment.config.keep_state:
            for checkpoint in self.folder.checkpoints.glob(f"{stack}.safetensors"):
                checkpoint.unlink()


def _roles(stack: Stack) -> Iterator[str]:
    """Say what was found of the agents, unless they are one plain team."""
    layout, config = stack.layout, stack.config
    if len(set(layout.teams)) > 1:
        opponent = getattr(config, "opponent", None)
        played = f" All but the first are played by {opponent}." if opponent else ""
        yield f"Teams: {described(layout.teams, layout.names)}.{played}"
    if getattr(config, "share", False) and isinstance(config, TeamConfig) and any(layout.groups):
        yield f"Groups: {described(layout.groups, layout.names)}."
    if layout.turns:
        yield "Agents take turns, and each discounts once per turn of its own."
    if uses_env_state(config):
        yield "Critics see the environment's state()."


def _with_versioned_envs(experiment: Experiment) -> Experiment:
    asked = dict.fromkeys(config.env for config in experiment.variants.values())
    names = [find_task(env, {}).name for env in asked]
    if "env" in experiment.grid:
        return replace(experiment, grid={**experiment.grid, "env": names})
    return replace(experiment, options={**experiment.options, "env": names[0]})


@contextmanager
def _stopping_on_signals(folder: RunFolder) -> Iterator[None]:
    """Let the first signal ask the stacks to save and return, and the second end them at once."""

    def stop(*_: object) -> None:
        if folder.stop_file.exists():
            raise KeyboardInterrupt
        folder.stop_file.touch()
        os.write(2, b"\nSaving. Interrupt again to leave at once, from the last checkpoint.\n")

    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, stop) for number in STOP_SIGNALS if in_main}
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or not folder.stop_file.exists():
            raise
        # Ctrl-C also ends a compiler that this process has started.
        raise Stopped(f"stopped; go on by `marl resume {folder.path}`") from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
