"""Uniform and prioritised replay take turns, so that a change in the machine's speed hits both."""

import time

from timing import answer, arguments

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import learner_of
from marl_baselines.experiment import Experiment

SETTLED, TURN, TURNS = 20_000, 5_000, 60

options = arguments()
algorithm, backend = options.pop("algorithm"), Backend(**options.pop("backend"))
collectors, seconds = {}, {"uniform": 0.0, "prioritised": 0.0}
with backend.active():
    for name in seconds:
        runs = Experiment(algorithm, options | {"prioritised": name == "prioritised"}).runs
        stack = Problem.of(runs[0].config).stack(runs, backend)
        collectors[name] = learner_of(stack.config)(stack).collector()
        collectors[name].advance(SETTLED)
    for turn in range(1, TURNS + 1):
        for name, collector in collectors.items():
            start = time.perf_counter()
            collector.advance(SETTLED + turn * TURN)
            seconds[name] += time.perf_counter() - start
answer(**seconds)
