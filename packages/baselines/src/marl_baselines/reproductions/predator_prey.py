"""Yang et al. 2017: selfish learning predators make Lotka-Volterra cycles with their prey."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from marl_baselines.analysis.cycles import cycles_of, fitted_lotka_volterra, lotka_volterra
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import learner_of
from marl_baselines.policies.watching import write_gif
from marl_baselines.reproductions.study import Study
from marl_baselines.runs.folder import RunFolder

BLOCK, SETTLING = 25, 1_000  # steps


def run(study: Study) -> None:
    seeds, steps, size = study.by_scale((1, 1_200, 40), (3, 8_000, 150), (3, 50_000, 1_000))
    folder = train_predators(study, "predators", "PredatorPrey-v0", size, seeds=seeds, steps=steps)
    rows = folder.metrics().query("step > 0")
    settled = rows[rows["step"] > SETTLING].groupby("seed")
    found = [cycles_of(*x[["train_sheep", "train_predators"]].to_numpy().T) for _, x in settled]
    rotation, turns, period, lag, prey_sign, predator_sign = np.transpose(found)
    study.at_least("rotation, lowest seed", rotation.min(), 0.8)
    study.at_least("turns, lowest seed", turns.min(), 3)
    study.record("period in steps, mean", BLOCK * period.mean())
    study.at_least("lag of the predators over the period, lowest seed", lag.min(), 0.05)
    study.at_most("lag of the predators over the period, highest seed", lag.max(), 0.35)
    study.at_most(
        "correlation of the sheep's growth with predators, highest seed", prey_sign.max(), -0.4
    )
    study.at_least(
        "correlation of the predators' growth with sheep, lowest seed", predator_sign.min(), 0.4
    )

    first = rows[rows["seed"] == 0]
    steps_of, seen = (
        first["step"].to_numpy(),
        first[["train_sheep", "train_predators"]].to_numpy().T,
    )
    late = steps_of > SETTLING
    orbit = lotka_volterra(*fitted_lotka_volterra(*seen[:, late]), late.sum())
    title = f"Predators and sheep on {size}x{size}, seed 0"
    with study.picture("populations", title, columns=2) as (in_time, plane):
        for at, (name, colour) in enumerate([("sheep", "C2"), ("predators", "C0")]):
            in_time.semilogy(steps_of, seen[at] + 1, colour, label=name)
            in_time.plot(steps_of[late], orbit[at], colour, linestyle="--", linewidth=0.8)
        in_time.set(xlabel="steps", ylabel="population + 1")
        plane.loglog(*seen[:, late] + 1, "C4", linewidth=1)
        plane.plot(*orbit, "k--", linewidth=0.8, label="fitted Lotka-Volterra")
        plane.set(xlabel="sheep + 1", ylabel="predators + 1")
    film_learning(study, folder, steps=study.by_scale(BLOCK, 1_500, 1_500))


def film_learning(study: Study, folder: RunFolder, steps: int) -> None:
    """Live through the start of the first run again. A frozen policy would not adapt."""
    run = folder.experiment().runs[0]
    config = replace(run.config, env_options=run.config.env_options | {"render_mode": "rgb_array"})
    stack = Problem.of(config).stack([replace(run, config=config)], Backend())
    collector: Any = learner_of(config)(stack).collector()

    def frames() -> Iterator[Any]:
        for step in range(0, steps + 1, BLOCK):
            collector.advance(step)
            yield collector.envs.vector.envs.render()[0]

    with stack.backend.active(), closing(collector), study.file("world.gif") as draft:
        write_gif(draft, frames(), fps=8)


def train_predators(study: Study, name: str, env: str, size: int, **options: object) -> RunFolder:
    """The world in which they learn is the experiment, so evaluations only mark its blocks."""
    blocks = {"eval_interval": BLOCK, "eval_length": 1}
    return study.train(
        name, "shared-dqn", None, env=env, env_options={"size": size}, **blocks | options
    )
