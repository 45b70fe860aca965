"""The rows of a job as they come in, on their way to `metrics.csv` and TensorBoard."""

import math
from collections.abc import Iterable
from typing import Any

from marl_baselines.config import Config
from marl_baselines.experiment import Experiment, Run
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import Row, rows_of, write_metrics
from marl_baselines.training.pacing import Pacer

SECONDS_PER_WRITE = 5
LABELS = {"explore", "seed", "variant", "mode", "step", "episodes"}


def run_key(row: Row) -> tuple[str, str, int]:
    return row["variant"], row["explore"], row["seed"]


def are_finished(runs: Iterable[Run], rows: Iterable[Row]) -> bool:
    """Say whether every run has had its last evaluation."""
    evaluated = {(run_key(row), row["step"], row["episodes"]) for row in rows}
    return all((x.key, x.config.last_step, x.config.final_episodes) in evaluated for x in runs)


def still_holding(rows: Iterable[Row], config: Config) -> list[Row]:
    """Drop an ordinary evaluation at what has since become the last step."""
    last, episodes = config.last_step, config.final_episodes
    return [x for x in rows if x["step"] < last or (x["step"], x["episodes"]) == (last, episodes)]


def is_finished(folder: RunFolder) -> bool:
    if not folder.metrics_file.exists():
        return False
    return are_finished(folder.experiment().runs, rows_of(folder.metrics()))


class Logger:
    """It holds one row per run, step and mode, so a repeated evaluation leaves no second one."""

    def __init__(self, folder: RunFolder, experiment: Experiment, rows: Iterable[Row]) -> None:
        self.folder, self.tensorboard = folder, experiment.config.tensorboard
        self.runs = {run.key: (index, run) for index, run in enumerate(experiment.runs)}
        self.rows = {self._place(row): row for row in rows}
        self.writes = Pacer(SECONDS_PER_WRITE)
        self.is_written = False
        self.boards: dict[str, Any] = {}

    def _place(self, row: Row) -> tuple[int, int, str]:
        return self.runs[run_key(row)][0], row["step"], row["mode"]

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.rows[self._place(row)] = row
            self.is_written = False
            if self.tensorboard:
                self._log(row)
        if rows and self.writes.due():
            self.write()

    def write(self) -> None:
        if self.is_written:
            return
        with self.writes.timed():
            places = sorted(self.rows, key=lambda place: place[:2])
            write_metrics(self.folder.metrics_file, [self.rows[place] for place in places])
        self.is_written = True
        for board in self.boards.values():  # each holds a file and a thread; one reopens on use
            board.close()
        self.boards.clear()

    def _log(self, row: Row) -> None:
        from torch.utils.tensorboard import SummaryWriter  # an extra

        name = self.runs[run_key(row)][1].name
        if name not in self.boards:
            self.boards[name] = SummaryWriter(self.folder.boards / name)
        for metric in row.keys() - LABELS:
            if math.isfinite(row[metric]):
                self.boards[name].add_scalar(f"{metric}/{row['mode']}", row[metric], row["step"])
