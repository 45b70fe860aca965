"""Seconds that each command takes from its start to its end, with warm caches."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from timing import answer, arguments

from marl_baselines.experiment import Experiment
from marl_baselines.runs.folder import RunFolder
from marl_baselines.runs.metrics import write_metrics

ENV = "Foraging-8x8-2p-2f-v4"
POLICY = "new/policies/epsilon-seed0.safetensors"
MODES = ["greedy", "noisy", "dropout", "dropout-mean", "coordinated"]
MODE_COUNTS = {"gumbel": 2, "epsilon": 2, "central-epsilon": 2, "thompson": 4, "autoregressive": 5}
MEASURED = ["return", "seconds", "episode_length", *(f"metric_{index}" for index in range(9))]


def seconds(command: str, until: str | None = None) -> float:
    """Time a command to its end, or until it wrote a file."""
    times = []
    for _ in range(2):
        shutil.rmtree("new", ignore_errors=True)
        start = time.time()
        subprocess.check_output([sys.executable, "-m", "marl_baselines", *command.split()])
        times.append((Path(until).stat().st_mtime if until else time.time()) - start)
    return min(times)


def make_up_a_sweep(out: str, seeds: int) -> None:
    """25 runs for each seed, of 200 evaluations."""
    options = {"env": ENV, "explore": list(MODE_COUNTS), "seeds": seeds}
    experiment = Experiment("maddpg", options, {"gamma": [0.5, 0.6, 0.7, 0.8, 0.9]})
    rng = np.random.default_rng(0)
    rows = [
        {"explore": run.explore, "seed": run.seed, "variant": run.variant, "mode": mode}
        | {"step": 50_000 * evaluation, "episodes": 50, "failed": False}
        | dict(zip(MEASURED, rng.random(len(MEASURED)).tolist(), strict=True))
        for run in experiment.runs
        for evaluation in range(200)
        for mode in MODES[: MODE_COUNTS[run.explore]]
    ]
    Path(out).mkdir()
    RunFolder(out).record(experiment, {})
    write_metrics(RunFolder(out).metrics_file, rows)


scale = arguments()["scale"]
seeds = f"--seeds {2 * scale} --out new"
# The policy is saved after the second update, which bounds the wait for the first.
brief = f"train maddpg --env {ENV} --steps 10200 --final-episodes 1 {seeds}"
tabular = f"train minimax-q --env Soccer-v0 --steps 100 {seeds}"
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    found = {}
    if scale == 1:
        found = {x: seconds(x) for x in ("--help", "list", "train maddpg --help")}
        found["reproduce ipd --scale smoke"] = seconds("reproduce ipd --scale smoke --out new")
    found["train minimax-q"] = seconds(tabular)
    found["train maddpg, compiled, first update"] = seconds(f"{brief} --compile on", POLICY)
    found["train maddpg"] = seconds(brief)
    Path("new").rename("done")
    found |= {x: seconds(f"{x} done") for x in ("resume", "evaluate")}
    found["watch"] = seconds(f"watch done --video a.gif --episodes {3 * scale}")
    Path("grid.toml").write_text(f'env = "{ENV}"\nseeds = {100 * scale}\ngrid.gamma = [0.8, 0.9]')
    found["sweep --dry-run"] = seconds("sweep grid.toml --out new --dry-run")
    make_up_a_sweep("sweep", 2 * scale)
    found |= {x: seconds(f"{x} sweep") for x in ("report", "plot")}
    found["report --compare"] = seconds("report sweep --compare --mode greedy")
    answer(**found)
