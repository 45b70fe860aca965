"""A learner's training loop, once it has started: all of its runs' steps per second."""

import resource
import time

from timing import answer, arguments

from marl_baselines.experiment import Experiment
from marl_baselines.learners.problem import Problem
from marl_baselines.learners.protocol import learner_of
from marl_baselines.nn.backend import Backend

options = arguments()
algorithm, timed, settled = options.pop("algorithm"), options.pop("timed"), options.pop("settled")
backend = Backend(threads=options.pop("torch_threads", 1))
runs = Experiment(algorithm, options).runs
with backend.active():
    stack = Problem.of(runs[0].config).stack(runs, backend)
    collector = learner_of(stack.config)(stack).collector()
    collector.advance(settled)
    collector.metrics()
    start = time.perf_counter()
    collector.advance(settled + timed)
    seconds = time.perf_counter() - start
answer(
    rate=len(runs) * timed / seconds,
    gib=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    **collector.metrics()[0],
)
