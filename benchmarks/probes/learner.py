"""A learner's training loop, once it has started: all of its runs' steps per second."""

import resource
import time
from dataclasses import replace

import numpy as np
from timing import answer, arguments, best_rate
from torch.utils.flop_counter import FlopCounterMode

from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import learner_of
from marl_baselines.experiment import Experiment

options = arguments()
algorithm, timed, settled = options.pop("algorithm"), options.pop("timed"), options.pop("settled")
backend, counted = Backend(**options.pop("backend", {})), options.pop("counted", 0)
repeats = options.pop("repeats", 1)
runs = Experiment(algorithm, options).runs


def settled_collector(backend):
    stack = Problem.of(runs[0].config).stack(runs, backend)
    collector = learner_of(stack.config)(stack).collector()
    collector.advance(settled)
    collector.metrics()
    return collector


def environments_alone(stack):
    envs, layout = stack.envs(len(runs), stack.config.envs), stack.layout
    envs.reset(stack.seeds, "timing")
    shape, rng = (10, *envs.shape[:3]), np.random.default_rng(0)
    actions = rng.integers(layout.actions, size=shape)
    if not layout.discrete:
        actions = rng.uniform(-1, 1, (*shape, layout.actions))
    return lambda: len([envs.step(joint) for joint in actions]) * len(runs) * stack.config.envs


with backend.active():
    collector = settled_collector(backend)
    figures = {"rate": 0.0}
    for repeat in range(1, repeats + 1):  # the best counts
        start = time.perf_counter()
        collector.advance(settled + repeat * timed)
        figures["rate"] = max(figures["rate"], len(runs) * timed / (time.perf_counter() - start))
    figures["gib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    if counted:  # the operations of its matrix products, which only eager code shows
        eager = settled_collector(replace(backend, compiled=False))
        with FlopCounterMode(display=False) as counter:
            eager.advance(settled + counted)
        figures["flop_per_step"] = counter.get_total_flops() / counted / len(runs)
        figures["env_rate"] = best_rate(environments_alone(eager.stack), 0.2)
answer(**figures, **collector.metrics()[0])
