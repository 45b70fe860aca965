"""Seconds that the quick commands take. The report is on 250 runs of 200 evaluations."""

import subprocess
import sys
import tempfile
import time

import numpy as np
from timing import answer

from marl_baselines.experiment import Experiment
from marl_baselines.exploration.registry import STRATEGIES
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import write_metrics

MODES = ["greedy", "noisy", "dropout", "dropout-mean", "coordinated"]
MODE_COUNTS = {"thompson": 4, "autoregressive": 5}
MEASURED = ["return", "seconds", "episode_length", *(f"metric_{index}" for index in range(9))]


def seconds(*words: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.check_output([sys.executable, "-m", "marl_baselines", *words])
        times.append(time.perf_counter() - start)
    return min(times)


options = {"env": "Foraging-8x8-2p-2f-v4", "explore": list(STRATEGIES), "seeds": 10}
experiment = Experiment("maddpg", options, {"gamma": [0.5, 0.6, 0.7, 0.8, 0.9]})
rng = np.random.default_rng(0)
rows = [
    {"explore": run.explore, "seed": run.seed, "variant": run.variant, "mode": mode}
    | {"step": 50_000 * evaluation, "episodes": 50, "failed": False}
    | dict(zip(MEASURED, rng.random(len(MEASURED)).tolist(), strict=True))
    for run in experiment.runs
    for evaluation in range(200)
    for mode in MODES[: MODE_COUNTS.get(run.explore, 2)]
]
with tempfile.TemporaryDirectory() as out:
    RunFolder(out).record(experiment, {})
    write_metrics(RunFolder(out).metrics_file, rows)
    answer(help=seconds("--help"), list=seconds("list"), report=seconds("report", out))
