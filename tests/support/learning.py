"""Helpers that the baselines tests share: tiny games, and stacks to train on them."""

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import VectorEnv

import marl_baselines
from marl_baselines import MaddpgConfig
from marl_baselines.experiment import Run
from marl_baselines.engine.problem import Problem
from marl_baselines.engine.backend import Backend
from marl_baselines.nn.batch import Window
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


def update(learner, batch):
    """Hand transitions over as a replay does, and return the metrics."""
    window = Window(batch, torch.zeros_like(batch.terminated[:, :1, None]))
    return learner.update(window, torch.tensor(0)).metrics
