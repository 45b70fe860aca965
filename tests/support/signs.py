"""The game of most stored run folders. They hold its state and its play, so it must not change."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class Signs(gymnasium.Env):
    """Each agent sees a number from 0 to 6 and the time, and is paid for naming the number's third.

    An episode terminates if the first number is above 5.5, and is truncated after 5 steps.
    """

    metadata = {"saves_state": True, "render_modes": []}  # noqa: RUF012

    def __init__(self, agents=2, continuous=False):
        self.agents = agents
        self.observation_space = Tuple([Box(0, 6, (2,))] * agents)
        self.action_space = Tuple([Box(0, 2, (2,)) if continuous else Discrete(3)] * agents)

    def deal(self):
        self.draws += 1
        self.numbers = np.random.default_rng([self.key, self.draws]).uniform(0, 6, self.agents)
        return tuple(np.float32([number, self.time]) for number in self.numbers)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.key, self.draws = seed % 2**31, 0
        self.time = 0
        return self.deal(), {}

    def step(self, actions):
        pairs = zip(actions, self.numbers, strict=True)
        rewards = [1 - float(np.abs(action - number // 2).mean()) for action, number in pairs]
        terminated = bool(self.numbers[0] > 5.5)
        self.time += 1
        return self.deal(), rewards, terminated, self.time == 5, {}

    def get_state(self):
        return [self.key, self.draws, self.time]

    def set_state(self, state):
        self.key, self.draws, self.time = state[0], state[1] - 1, state[2]
        self.deal()


gymnasium.register("Signs-v0", entry_point=Signs)
