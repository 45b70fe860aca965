"""A job with the default options, timed from its metrics: evaluation counts, start-up does not."""

import tempfile
import time
from pathlib import Path

import tomllib
from timing import answer, arguments

import marl_baselines
from marl_baselines.training.evaluation import Evaluator

SETTLED = 50_000  # the step by which compiling is over

evaluations: list[float] = []
evaluate = Evaluator.returns


def timed(evaluator, step, episodes):
    start = time.perf_counter()
    returns = evaluate(evaluator, step, episodes)
    if SETTLED <= step < config.steps:
        evaluations.append(time.perf_counter() - start)
    return returns


Evaluator.returns = timed  # seen only by a job that stays in this process
with tempfile.TemporaryDirectory() as out:
    config = marl_baselines.MaddpgConfig(
        env="Foraging-8x8-2p-2f-v4", device="cpu", compile="on", out=Path(out), **arguments()
    )
    folder = marl_baselines.train(config, quiet=True)
    clock = {(row.seed, row.step): row.seconds for row in folder.metrics()}
    stacks = tomllib.loads(folder.config_file.read_text())["made_with"]["stacks"]
spans = [clock[seed, config.steps] - clock[seed, SETTLED] for seed in range(config.seeds)]
assert len(stacks) <= config.threads or config.threads == 1, "stacks must all overlap, or none"
firsts = [int(stack["runs"][0].rpartition("seed")[2]) for stack in stacks]
seconds = sum(spans[seed] for seed in firsts) if config.threads == 1 else max(spans)
answer(
    rate=config.seeds * (config.steps - SETTLED) / seconds,
    evaluation=sum(evaluations) / seconds,
    bfloat16=stacks[0]["precision"] == "bfloat16",
)
