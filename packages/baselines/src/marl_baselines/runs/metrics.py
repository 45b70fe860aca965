"""`metrics.csv`: a row per run, evaluation and mode."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from marl_baselines.runs.files import write_whole

COLUMNS = ("explore", "seed", "step", "mode", "return", "episodes", "seconds")


class Row(NamedTuple):
    explore: str
    seed: int
    step: int
    mode: str
    mean_return: float  # summed over agents
    episodes: int
    seconds: float  # since the run began to train


def write_metrics(path: Path, rows: Iterable[Row]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([COLUMNS, *rows])
    write_whole(path, text.getvalue().encode())


def read_metrics(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [
            Row(
                line["explore"],
                int(line["seed"]),
                int(line["step"]),
                line["mode"],
                float(line["return"]),
                int(line["episodes"]),
                float(line["seconds"]),
            )
            for line in csv.DictReader(file)
        ]
