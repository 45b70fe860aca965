"""Tiny games whose solutions are known."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import VectorEnv


class Stages(VectorEnv):
    """Two agents see a stage. `pays` and `leads` give its rewards and the next, or -1: the end."""

    def __init__(self, num_envs, autoreset_mode, pays, leads=None):
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": autoreset_mode}
        self.pays = np.array(pays, float)  # [stage, first's action, second's, agent]
        self.leads = np.array(leads or np.full(self.pays.shape[:3], -1))
        self.single_observation_space = Box(0, 1, (2, len(pays)))
        self.single_action_space = MultiDiscrete(self.pays.shape[1:3])

    def seen(self):
        return np.eye(len(self.pays), dtype=np.float32)[self.stage][:, None].repeat(2, 1)

    def reset(self, *, seed, options=None):
        self.stage = np.zeros(self.num_envs, int)
        return self.seen(), {}

    def step(self, actions):
        pays, leads = (x[self.stage, actions[:, 0], actions[:, 1]] for x in (self.pays, self.leads))
        self.stage = leads.clip(min=0)
        return self.seen(), pays, leads < 0, np.zeros(self.num_envs, bool), {}


class Recall(VectorEnv):
    """Each agent sees a sign once, and earns a half for naming it two steps later."""

    single_observation_space, single_action_space = Box(0, 1, (2, 3)), MultiDiscrete([2, 2])

    def __init__(self, num_envs, autoreset_mode):
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": autoreset_mode}

    def seen(self):
        if self.time == 0:
            self.signs = np.array([rng.integers(2, size=2) for rng in self.rngs])
        shown = np.eye(2)[self.signs] * (self.time == 0)
        return np.dstack([shown, np.full(self.signs.shape, self.time / 2)]).astype(np.float32)

    def reset(self, *, seed, options=None):
        self.rngs, self.time = [np.random.default_rng(entry) for entry in seed], 0
        return self.seen(), {}

    def step(self, actions):
        over = np.full(self.num_envs, self.time == 2)
        pays, self.time = (actions == self.signs) * over[:, None] / 2, (self.time + 1) % 3
        return self.seen(), pays, over, np.zeros_like(over), {}


gymnasium.register("Stages-v0", vector_entry_point=Stages)
gymnasium.register("Recall-v0", vector_entry_point=Recall)


def shared(*matrices):
    return (np.array(matrices)[..., None].repeat(2, -1) / 2).tolist()
