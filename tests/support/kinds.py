"""Small games of each kind: by their actions, their observations, their state, teams and turns."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from pettingzoo import AECEnv, ParallelEnv

ACTIONS = {
    "Discrete": [spaces.Discrete(3, start=1)] * 2,
    "MultiDiscrete": [spaces.MultiDiscrete([3, 2])] * 2,
    "MultiBinary": [spaces.MultiBinary(2)] * 2,
    "Box": [spaces.Box(0, 2, (2,))] * 2,
    "mixed": [spaces.Discrete(2), spaces.Box(0, 1, (1,))],
}
OBSERVATIONS = {
    "numbers": spaces.Box(0, 9, (2,)),
    "image": spaces.Box(0, 255, (16, 18, 3), np.uint8),
    "parts": spaces.Dict(
        eye=spaces.Box(0, 255, (2, 16, 16), np.uint8), ear=spaces.Box(-9, 9, (2,))
    ),
}


class Anything(gymnasium.Env):
    """It shows noise, checks each action against its space, and is truncated after 3 steps."""

    def __init__(self, actions="Discrete", observations="numbers", teams=None, pay=1.0):
        self.action_space, self.pay = spaces.Tuple(ACTIONS[actions]), pay
        self.observation_space = spaces.Tuple([OBSERVATIONS[observations]] * 2)
        self.metadata = {"teams": teams or [0, 0]}

    def noise(self, space):
        if isinstance(space, spaces.Dict):
            return {key: self.noise(part) for key, part in space.items()}
        return self.np_random.uniform(space.low, space.high).astype(space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return tuple(map(self.noise, self.observation_space)), {}

    def step(self, actions):
        assert self.action_space.contains(actions)
        self.time += 1
        obs = tuple(map(self.noise, self.observation_space))
        return obs, [self.pay] * 2, False, self.time == 3, {}


class Secret(gymnasium.Env):
    """Agents see the time. The state is the time and a number, of which they are paid the half."""

    observation_space = spaces.Tuple([spaces.Box(0, 9)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.number = 0, float(self.np_random.integers(1, 9))
        return (np.zeros(1, np.float32),) * 2, {}

    def state(self):
        return np.array([self.time, self.number, -self.number])

    def step(self, actions):
        self.time += 1
        return (np.float32([self.time]),) * 2, [self.number / 2] * 2, False, self.time == 3, {}


class Chain(AECEnv):
    """Three agents move in the order a, b, b, c, and see the time. Step t pays each of them t."""

    metadata, possible_agents, order = {"name": "chain"}, ["a", "b", "c"], "abbc"

    def __init__(self, terminates=True):
        self.terminates = terminates

    def observation_space(self, agent):
        return spaces.Box(0, 99)

    def action_space(self, agent):
        return spaces.Discrete(5)

    def observe(self, agent):
        return np.float32([self.time + 1])

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.agent_selection = list(self.possible_agents), 0, "a"
        self.rewards, self.terminations, self.truncations, self.infos = (
            dict.fromkeys(self.agents, x) for x in (0.0, False, False, {})
        )

    def step(self, action):
        self.time += 1
        self.rewards = dict.fromkeys(self.agents, float(self.time))
        self.agent_selection = self.order[self.time % 4]
        if self.time == 6:
            flags = self.terminations if self.terminates else self.truncations
            flags.update(dict.fromkeys(self.agents, True))


class Errand(ParallelEnv):
    """`runner` names the sign, sits out four steps, and is paid only when it is back."""

    metadata, possible_agents = {"name": "errand"}, ["runner", "clock"]

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.sign = int(np.random.default_rng(seed).integers(2))
        return dict.fromkeys(self.agents, self.sign), {}

    def step(self, actions):
        self.time += 1
        self.is_right = actions["runner"] == self.sign if self.time == 1 else self.is_right
        there = self.possible_agents[self.time < 5 :]
        paid = {x: float(self.is_right and x == "runner" and self.time == 5) for x in there}
        self.agents = there * (self.time < 6)
        seen, ended, cut = (dict.fromkeys(there, x) for x in (2, self.time == 6, False))
        return seen, paid, ended, cut, {}


class Tussle(ParallelEnv):
    """Two hunters and a prey each name the sign that they see. A side gains what it names more."""

    metadata = {"name": "tussle", "saves_state": True, "render_modes": ["rgb_array"]}  # noqa: RUF012
    possible_agents = ["hunter_0", "prey_0", "hunter_1"]  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode, self.key = render_mode, 0

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def deal(self):
        self.key = (self.key * 48_271 + 1) % 2_147_483_647
        return dict.fromkeys(self.possible_agents, self.key // 7 % 2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.key = self.key if seed is None else seed
        return self.deal(), {}

    def step(self, actions):
        right = {x: actions[x] == self.key // 7 % 2 for x in self.agents}
        lead = (right["hunter_0"] + right["hunter_1"]) / 2 - right["prey_0"]
        paid = {"hunter_0": lead / 2, "prey_0": -lead, "hunter_1": lead / 2}
        self.time += 1
        self.agents = self.agents * (self.time < 3)
        return self.deal(), paid, dict.fromkeys(paid, self.time == 3), {}, {}

    def render(self):
        return np.zeros((4, 4, 3), np.uint8)

    def get_state(self):
        return [self.key, self.time]

    def set_state(self, state):
        self.key, self.time = state


class Batched(VectorEnv):
    """It takes one seed, and draws from NumPy's global generator. Agents name the sign."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    single_observation_space = spaces.Box(0, 1, (2, 1))
    single_action_space = spaces.MultiDiscrete([[2, 3]] * 2)

    def __init__(self, num_envs):
        self.num_envs = num_envs

    def reset(self, *, seed=None, options=None):
        self.signs = np.random.randint(2, size=(self.num_envs, 2, 1))  # noqa: NPY002
        return self.signs, {}

    def step(self, actions):
        paid = (actions[..., 0] == self.signs[..., 0]) * (actions[..., 1] == 2) * 1.0
        over = np.ones(self.num_envs, bool)
        return self.reset()[0], paid, over, ~over, {}


def wrapped(pay=1.0):
    return gymnasium.wrappers.TransformReward(Anything(pay=pay), lambda x: [2 * y for y in x])
