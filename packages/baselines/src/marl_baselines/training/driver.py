"""The schedule of one stack: train, evaluate, save and report, around any learner."""

import gc
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple, cast

from marl_baselines.config_file import FORMAT
from marl_baselines.engine.protocol import make_learner
from marl_baselines.engine.stack import Stack
from marl_baselines.errors import EnvError, Stopped, UserError
from marl_baselines.migrations.tensors import load_checkpoint
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import Row
from marl_baselines.runs.tensor_file import save_tensors
from marl_baselines.training.evaluation import Evaluator
from marl_baselines.training.logger import still_holding
from marl_baselines.training.pacing import Pacer

ROUNDS_PER_PAUSE = 10  # steps of the vector env
SECONDS_PER_EVENT = 0.25


class Event(NamedTuple):
    """How far a stack has come. Hearing the same twice does no harm."""

    stack: str
    step: int
    rows: Sequence[Row] = ()
    note: str = ""


def drive(stack: Stack, folder: RunFolder, report: Callable[[Event], None]) -> None:
    """Train from the stack's checkpoint, if it has one, to the end or until told to stop."""
    if not folder.config_file.exists():
        raise UserError(f"a worker cannot see {folder.path}; put it on a shared file system")
    if folder.stop_file.exists():
        return
    with stack.backend.active():
        Driver(stack, folder, report).run()
        gc.collect()  # its programs refer back to their owners, and would keep its replay


class Driver:
    def __init__(self, stack: Stack, folder: RunFolder, report: Callable[[Event], None]) -> None:
        self.stack, self.config, self.folder, self.report = stack, stack.config, folder, report
        self.began = time.monotonic()
        self.learner = learner = make_learner(stack)
        self.collector, self.evaluator = learner.collector(), Evaluator(learner, learner.modes())
        self.checkpoint = folder.checkpoint_file(stack.runs[0])
        self.step = 0
        self.rows: list[Row] = []
        self.event, self.saves = Pacer(SECONDS_PER_EVENT), Pacer(self.config.checkpoint_seconds)

    def run(self) -> None:
        with closing(self.collector), closing(self.evaluator), suppress(Stopped):
            if self.checkpoint.exists():
                self._restore()
            try:
                self._train()
            except EnvError as error:
                is_between_steps = self.step == self.collector.step
                self.step = self.collector.step
                self._save(with_envs=is_between_steps)
                raise EnvError(
                    f"{self.stack.task.name} failed after step {self.step:,}: {error}. The work so "
                    f"far is saved; mend it, and go on by `marl resume {self.folder.path}`"
                ) from error.__cause__

    def _train(self) -> None:
        rounds = 1 if self.stack.layout.crowd else ROUNDS_PER_PAUSE
        for evaluation_step in self.config.evaluation_steps():
            if evaluation_step < self.step or (
                self.rows and self.rows[-1]["step"] >= evaluation_step
            ):
                continue
            while self.step < evaluation_step:
                self.step = min(evaluation_step, self.step + rounds * self.config.envs)
                self.collector.advance(self.step)
                self._pause()
            rows = self._evaluate()
            self.rows += rows
            if self.step == self.config.last_step:  # before the news that ends the run
                self._save(final=True)
            self.report(Event(self.stack.name, self.step, rows))

    def _pause(self) -> None:
        """Do what goes by the clock. None of it changes the results."""
        while self.stack.notes:
            self._note(self.stack.notes.pop())
        if self.event.due():  # first, since a worker that was given up must not save
            with self.event.timed():
                self.report(Event(self.stack.name, self.step))
                stop = self.folder.stop_file.exists()
            if stop:
                self._save()
                raise Stopped
        if self.saves.due():
            with self.saves.timed():
                self._save()

    def _evaluate(self) -> list[Row]:
        seconds = round(time.monotonic() - self.began, 2)
        if not self.config.tabular:
            cast("Any", self.learner).step.fill_(self.step)
        is_last = self.step == self.config.last_step
        episodes = self.config.final_episodes if is_last else self.config.eval_episodes
        for index, fault in self.collector.envs.faults.items():
            seed, env = self.stack.runs[index].seed, self.stack.task.name
            self._note(f"While seed {seed} trained on {env}, {fault}.")
        scores = self.evaluator.scores(f"evaluation at {self.step}", episodes, self._pause)
        training, failed = self.collector.metrics(), self.learner.failed()
        rows = []
        for (index, mode), figures in zip(
            self.evaluator.lanes, scores.figures(self.stack.layout), strict=True
        ):
            run = self.stack.runs[index]
            measured = training[index] | figures
            if failed[index]:
                measured = dict.fromkeys(measured, math.nan)
            names = {"explore": run.explore, "seed": run.seed, "variant": run.variant, "mode": mode}
            when = {"step": self.step, "episodes": episodes, "seconds": seconds}
            rows.append({**names, **when, "failed": failed[index], **measured})
        return rows

    def _note(self, text: str) -> None:
        self.report(Event(self.stack.name, self.step, note=text))

    def _save(self, final: bool = False, with_envs: bool = True) -> None:
        files: Any = enumerate(self.stack.runs)
        if self.config.tabular:  # thousands of small files would take longer than the training
            files = [(slice(None), self.stack.runs[0])]
        notes = {"format": FORMAT, "step": self.step}
        for index, run in files:
            policy = self.learner.snapshot(index)
            save_tensors(self.folder.policy_file(run), policy, notes | {"final": final})
        if self.config.keep_state or not final:
            envs = self.collector.env_state() if with_envs else None
            more = {"seconds": time.monotonic() - self.began, "rows": self.rows, "envs": envs}
            save_tensors(self.checkpoint, self.collector.tensors(), notes | more)

    def _restore(self) -> None:
        notes = self.folder.checkpoint_notes(self.stack.runs[0])
        load_checkpoint(self.checkpoint, self.learner, self.collector, notes.get("format", 2))
        self.step, self.rows = notes["step"], still_holding(notes["rows"], self.config)
        self.began -= notes["seconds"]
        self.collector.resume(self.step, notes["envs"])
        fresh = f"{self.stack.task.name} has no saved state, so it goes on with fresh episodes."
        self._note("" if notes["envs"] else fresh)
