"""A job with the default options, timed from its metrics: evaluation counts, start-up does not."""

import tempfile
import time
from pathlib import Path

from timing import answer, arguments

import marl_baselines
from marl_baselines.training.driver import Driver

SETTLED = 50_000  # the step by which compiling is over

evaluations: list[float] = []
evaluate = Driver._evaluate


def timed(driver):
    start = time.perf_counter()
    rows = evaluate(driver)
    if SETTLED <= driver.step < config.steps:
        evaluations.append(time.perf_counter() - start)
    return rows


Driver._evaluate = timed  # seen only by a job that stays in this process
with tempfile.TemporaryDirectory() as out:
    config = marl_baselines.MaddpgConfig(
        env="Foraging-8x8-2p-2f-v4", device="cpu", compile="on", out=Path(out), **arguments()
    )
    folder = marl_baselines.train(config, quiet=True)
    clock = folder.metrics().pivot_table("seconds", "seed", "step")
    stacks = folder.made_with()["stacks"]
assert len(stacks) <= config.threads or config.threads == 1, "stacks must all overlap, or none"
spans = clock[config.steps] - clock[SETTLED]
firsts = [int(stack["runs"][0].rpartition("seed")[2]) for stack in stacks]
seconds = spans[firsts].sum() if config.threads == 1 else spans.max()
answer(
    rate=config.seeds * (config.steps - SETTLED) / seconds,
    evaluation=sum(evaluations) / seconds,
    bfloat16=stacks[0]["precision"] == "bfloat16",
)
