"""Environments with all that makes other people's environments awkward."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec


class RelayEnv(ParallelEnv):
    """Each agent earns 1 a step for naming its sign, and an illegal action is an error.

    `painter` sees its sign in an image and terminates after step 1. `reader` sees it in a Dict
    with a mask, has actions from 1, and times out after step 2. `counter` sees a Discrete, gets
    its mask in `info`, and times out after step 3. So the best return is 6.
    """

    metadata = {"name": "relay"}  # noqa: RUF012
    render_mode = None

    def __init__(self, delay=0.0, counter_sees=None):
        self.delay = delay
        self.possible_agents = ["painter", "reader", "counter"]
        page = {"page": spaces.MultiDiscrete([3, 2]), "action_mask": spaces.MultiBinary(3)}
        seen = [spaces.Box(0, 255, (2, 2, 3), np.uint8), spaces.Dict(page), spaces.Discrete(4)]
        seen[2] = spaces.Text(5) if counter_sees == "text" else seen[2]
        acts = [spaces.Discrete(2), spaces.Discrete(3, start=1), spaces.Discrete(4)]
        self.seen = dict(zip(self.possible_agents, seen, strict=True))
        self.acts = dict(zip(self.possible_agents, acts, strict=True))

    def observation_space(self, agent):
        return self.seen[agent]

    def action_space(self, agent):
        return self.acts[agent]

    def deal(self):
        self.signs = {agent: int(self.rng.integers(self.acts[agent].n)) for agent in self.agents}
        self.masks, obs = {}, {}
        for agent, sign in self.signs.items():
            self.masks[agent] = mask = np.ones(self.acts[agent].n, np.int8)
            mask[sign - 1] = agent == "painter"
            obs[agent] = {
                "painter": np.full((2, 2, 3), 255 * (sign % 2), np.uint8),
                "reader": {"page": np.array([sign, 0]), "action_mask": mask},
                "counter": sign,
            }[agent]
        return obs, {a: {"action_mask": self.masks[a]} if a == "counter" else {} for a in obs}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        return self.deal()

    def step(self, actions):
        time.sleep(self.delay)
        assert set(actions) == set(self.agents)
        rewards = {}
        for agent, action in actions.items():
            assert action in self.acts[agent]
            assert self.masks[agent][action - self.acts[agent].start]
            rewards[agent] = float(action - self.acts[agent].start == self.signs[agent])
        obs, infos = self.deal()
        leaver = self.agents.pop(0)
        terminated = {agent: agent == leaver == "painter" for agent in obs}
        return obs, rewards, terminated, {a: a == leaver != "painter" for a in obs}, infos


def turns_env():
    return parallel_to_aec(RelayEnv())


class Poisoned(gymnasium.Env):
    """Pays 1, or NaN once it has been given one of the `poisoned` seeds."""

    def __init__(self, poisoned):
        self.poisoned, self.reward = poisoned, 1.0
        self.observation_space = spaces.Tuple([spaces.Box(0, 1)] * 2)
        self.action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def reset(self, *, seed=None, options=None):
        if seed in self.poisoned:
            self.reward = np.nan
        return (np.ones(1), np.ones(1)), {}

    def step(self, actions):
        return self.reset()[0], [self.reward * action for action in actions], True, False, {}


gymnasium.register("Poisoned-v0", entry_point=Poisoned)
