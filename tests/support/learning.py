"""Helpers that the baselines tests share: tiny games, and stacks to train on them."""

from dataclasses import fields

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import VectorEnv

import marl_baselines
from marl_baselines import MaddpgConfig
from marl_baselines.batch import Batch, Observation
from marl_baselines.config import config_class
from marl_baselines.engine import phases
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.observer import spec_of
from marl_baselines.engine.one_run import build, call
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.protocol import make_learner
from marl_baselines.experiment import Experiment, Run
from marl_baselines.runs.folder import RunFolder

STRATEGIES = ["gumbel", "epsilon", "central-epsilon", "thompson", "autoregressive"]
SMALL = {
    "env": "Foraging-5x5-2p-1f-v4",
    "steps": 600,
    "envs": 10,
    "hidden": (16, 8),
    "batch_size": 32,
    "update_interval": 10,
    "warmup_steps": 100,
    "replay_size": 1000,
    "eval_interval": 300,
    "eval_episodes": 4,
    "final_episodes": 10,
    "device": "cpu",
    "threads": 1,
    "compile": "off",
    "precision": "float32",
}
TINY = {"env": "Foraging-5x5-2p-1f-v4", "steps": 96, "envs": 4, "hidden": (6, 5), "threads": 1}
TINY |= {"eval_episodes": 2, "final_episodes": 2, "eval_length": 3, "compile": "off"}
TINY |= {"warmup_steps": 16, "update_interval": 8, "batch_size": 16, "replay_size": 400}
TINY |= {"rollout": 2, "minibatches": 2, "epsilon_steps": 50, "anneal_steps": 96}
TINY |= {"precision": "float32", "eval_interval": 48}


def tiny(algorithm):
    known = {option.name for option in fields(config_class(algorithm))}
    return {name: value for name, value in TINY.items() if name in known}


def small(**options):
    return MaddpgConfig(**SMALL | options)


def train(out, **options):
    return marl_baselines.train(small(out=out, **options), quiet=True)


def scores(folder):
    """Return the text of `metrics.csv`, but for the clock."""
    return RunFolder(folder).metrics().drop(columns="seconds").to_csv()


def final(folder, mode="greedy", metric="return"):
    rows = folder.metrics().query("step == step.max()")
    return rows[rows["mode"] == mode][metric].tolist()


def stack_of(runs, **backend):
    return Problem.of(runs[0].config).stack(runs, Backend(**backend))


def one_run(explore="epsilon", seed=0, **options):
    return stack_of([Run(small(**options), explore, seed)])


SIGNAL = {"env": "SignalGame-v0", "steps": 4000, "eval_interval": 4000, "hidden": (32,)}
SIGNAL |= {"actor_lr": 0.01, "critic_lr": 0.01, "warmup_steps": 1000, "replay_size": 4000}
SIGNAL |= {"eval_episodes": 100, "final_episodes": 200, "batch_size": 128}


class SignalGame(VectorEnv):
    """Each agent sees a sign. The team earns 1 if all of them name theirs, in a single step."""

    def __init__(self, num_envs, autoreset_mode, agents=2, signs=3):
        self.num_envs, self.agents, self.signs = num_envs, agents, signs
        self.metadata = {"autoreset_mode": autoreset_mode, "shared_reward": True}
        self.single_observation_space = Box(0, 1, (agents, signs))
        self.single_action_space = MultiDiscrete([signs] * agents)

    def deal(self):
        self.shown = np.array([rng.integers(self.signs, size=self.agents) for rng in self.rngs])
        return np.eye(self.signs, dtype=np.float32)[self.shown]

    def reset(self, *, seed, options=None):
        self.rngs = [np.random.default_rng(entry) for entry in seed]
        return self.deal(), {}

    def step(self, actions):
        won = (actions == self.shown).all(1, keepdims=True)
        over = np.ones(self.num_envs, bool)
        return self.deal(), won * np.ones(self.agents), over, ~over, {}


gymnasium.register("SignalGame-v0", vector_entry_point=SignalGame)


def learner_for(stack):
    return make_learner(stack)


def loop_of(match):
    """Return the loop of the first team, with its buffers."""
    return match.seats[0].player


def built(algorithm, **options):
    """Return one run's module at step 0, to be called without the engine."""
    stack = stack_of(Experiment(algorithm, options).runs)
    module = build(spec_of(stack.task, stack.layout), stack.runs[0])
    module.step = torch.tensor(0)
    return module


def observation(obs, n_actions, hidden_size=0, **given):
    """Return what agents know of `obs` [N, ..., D]. By default, all of them may do anything."""
    shape = obs.shape[:-1]
    usual = {
        "action_mask": torch.ones(*shape, n_actions, dtype=torch.bool),
        "active": torch.ones(shape, dtype=torch.bool),
        "first": torch.zeros(shape, dtype=torch.bool),
        "hidden_state": obs.new_zeros(*shape, hidden_size),
    }
    return Observation(obs=obs, **usual | given)


def batch_of(seen, **given):
    """Return transitions from `seen`. By default, they earn nothing and lead back to it."""
    zeros = torch.zeros(seen.active.shape)
    usual = {
        "action": zeros.long(),
        "reward": zeros,
        "team_reward": zeros[:1],
        "terminated": zeros.bool(),
        "truncated": zeros.bool(),
        "discount": zeros[:1] + 1,
        "weight": seen.active.float(),
        "next": seen,
    }
    return Batch(**vars(seen) | usual | given)


def seen_by(learner, rows, hidden_state=None):
    """Return what the agents of a learner's only run make of an environment's rows [N, E, D]."""
    rows = torch.as_tensor(rows)[None]
    hidden = torch.zeros(*rows.shape[:-1], learner.algorithm.hidden_size)
    hidden = hidden if hidden_state is None else hidden_state[None]
    return learner.observer.observation(rows, torch.tensor(False), hidden).map(lambda x: x[0])


def called(module, function, seen, phase="act", key=0, step=0, precision="float32"):
    """Return `function(module, seen)`, with the random numbers of the engine's stream `key`."""
    return call(module, function, phase, precision, torch.tensor(key), torch.tensor(step), seen)


def update(module, batch, **how):
    """Hand transitions [N, B] over as a replay buffer does, and return what was logged."""
    return called(module, phases.learn, batch.map(lambda x: x[:, None]), "update", **how)[0]


def layers_of(network):
    """Return the matrices [copies, outputs, inputs] and the biases of a network's MLP."""
    layers, copies = network.head.module.layers, network.head.copies
    pairs = [(layer.weight.detach(), layer.bias.detach()) for layer in layers]
    return [(w, b) if copies > 1 else (w[None], b[None]) for w, b in pairs]


def weights_after(runs, steps, **backend):
    """Train runs as one stack, and return what each needs to act."""
    stack = stack_of(runs, **backend)
    with stack.backend.active():
        learner = learner_for(stack)
        learner.collector().advance(steps)
        assert not stack.notes  # such as that compiling failed
        return [{name: x.cpu() for name, x in learner.snapshot(run)} for run in range(len(runs))]
