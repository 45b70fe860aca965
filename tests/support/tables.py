"""Helpers for the tests of tabular learners."""

import marl_baselines
from marl_baselines.config import config_from
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import learner_of
from marl_baselines.experiment import Experiment

DILEMMA = {"env": "IteratedPrisonersDilemma-v0"}


def train_tables(out, algorithm="tabular-iql", **options):
    options = DILEMMA | {"steps": 500, "threads": 1, "out": out} | options
    return marl_baselines.train(config_from(algorithm, options), quiet=True)


def started(algorithm="tabular-iql", **options):
    """Return a learner of all runs in one stack, and its collector."""
    runs = Experiment(algorithm, DILEMMA | options).runs
    learner = learner_of(runs[0].config)(Problem.of(runs[0].config).stack(runs, Backend()))
    return learner, learner.collector()


def watched(collector, steps):
    """Train, and return of each round: observations, actions, rewards, flags, what followed."""
    rounds, seen = [], collector.seen
    for _ in range(steps):
        obs = seen.obs.copy()
        collector.advance(collector.step + collector.config.envs)
        reached = seen.obs.copy()
        reached[seen.truncated] = seen.last_obs[seen.truncated]
        outcome = collector.actions, seen.reward, seen.terminated
        rounds.append((obs, *(part.copy() for part in outcome), reached))
    return rounds
