"""Small games whose right returns are known, each written as some people write theirs."""

import random
from dataclasses import fields

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from pettingzoo import AECEnv, ParallelEnv

import marl_baselines
from marl_baselines.config import config_class

SIZES = {"envs": 8, "hidden": (32, 32), "eval_episodes": 4, "final_episodes": 20, "threads": 1}
SIZES |= {"warmup_steps": 200, "batch_size": 64, "update_interval": 8, "rollout": 4}
SIZES |= {"compile": "off", "precision": "float32"}


def config_of(algorithm, env, steps, **options):
    """Only sizes are set here."""
    known = {option.name for option in fields(config_class(algorithm))}
    sizes = {name: value for name, value in SIZES.items() if name in known}
    env = f"{__name__}:{env}" if env in globals() else env
    return marl_baselines.make_config(algorithm, env=env, steps=steps, **sizes | options)


def trained(out, algorithm, env, steps, **options):
    return marl_baselines.train(config_of(algorithm, env, steps, out=out, **options), quiet=True)


def score(folder, metric="return"):
    table = marl_baselines.report(folder, metric=metric)
    return table["mean"][table["mode"] == "greedy" if len(table) > 1 else [True]].item()


class Two(gymnasium.Env):
    """Two agents see the same coin."""

    observation_space = action_space = Tuple([Discrete(2)] * 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.coin = 0, self.toss()
        return self.view(), {}

    def toss(self):
        return int(self.np_random.integers(2))

    def view(self):
        return self.coin, self.coin

    def step(self, actions):
        return self.view(), [float(action == self.coin) for action in actions], True, False, {}


class Meter(Two):
    """The coin shows as one of two readings, and naming it earns `prize`."""

    def __init__(self, readings=(0, 1), bound=np.inf, prize=1.0):
        self.observation_space = Tuple([Box(-bound, bound, (1,))] * 2)
        self.readings, self.prize = readings, prize

    def view(self):
        return (np.float32([self.readings[self.coin]]),) * 2

    def step(self, actions):
        obs, rewards, *rest = super().step(actions)
        return obs, [self.prize * reward for reward in rewards], *rest


class Tug(Two):
    """Naming the coin takes 2 from the other for the first agent, and 1 for the second."""

    def __init__(self, total=0.0, chance=1.0):
        self.total, self.chance = total, chance

    def step(self, actions):
        first = 2.0 * (actions[0] == self.coin) - (actions[1] == self.coin)
        first *= self.np_random.random() < self.chance
        return self.view(), [first, self.total - first], True, False, {}


class Safe(Two):
    """The first agent takes 1 at once, or 2 after three right moves. A wrong one costs 6."""

    observation_space, action_space = Tuple([Discrete(4)] * 2), Tuple([Discrete(4)] * 2)

    def view(self):
        return self.time, self.time

    def step(self, actions):
        self.time += 1
        is_right = actions[0] == self.time
        reward = 2.0 * (self.time == 3) if is_right else 1.0 if self.time == 1 else -6.0
        return self.view(), [reward, 0.0], not is_right or self.time == 3, False, {}


class Camera(Two):
    """The coin is the brightness of an image. In a Dict, a float of no meaning comes with it."""

    def __init__(self, side=4, in_dict=False, given="uint8"):
        image, self.in_dict, self.given = Box(0, 255, (side, side, 3), np.uint8), in_dict, given
        self.shape = image.shape
        both = Dict({"a": Box(0, 1, (1,)), "image": image, "z": Box(0, 1, (1,))})
        self.observation_space = Tuple([both if in_dict else image] * 2)

    def view(self):
        level = (201 + 50 * self.coin) if self.given == "uint8" else 0.25 + self.coin / 2
        image = np.full(self.shape, level, self.given)
        return ({"a": [0.25], "image": image, "z": [0.5]} if self.in_dict else image,) * 2


class Locked(Two):
    """From the step `since` of its life on, it masks action 1, which is an error then."""

    def __init__(self, since=1):
        self.since, self.age, self.masked = since, 0, False

    def reset(self, **how):
        self.masked = False
        return super().reset(**how)

    def step(self, actions):
        assert not (self.masked and any(actions))
        self.time, self.age = self.time + 1, self.age + 1
        self.masked = self.age >= self.since
        info = {"action_mask": [[1, 0], [1, 0]]} if self.masked else {}
        return self.view(), list(map(float, actions)), self.time == 3, False, info


class Race(Two):
    """Flags are per agent, and shown once. It goes on paying 1 to all, finished or not."""

    def step(self, actions):
        assert type(actions) is tuple
        self.time += 1
        return self.view(), np.ones((2, 1)), [self.time == 2, False], (False, self.time == 4), {}


class Gambler(Two):
    """It tosses its coin by a global generator, one that holds 32 bits, or an unseeded one."""

    def __init__(self, source):
        self.source = source
        if source == "when made":
            self.own = np.random.default_rng(random.getrandbits(32))

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.old = np.random.RandomState(seed)
        self.anew = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def toss(self):
        return {
            "numpy": lambda: np.random.randint(2),  # noqa: NPY002
            "random": lambda: random.randrange(2),
            "torch": lambda: int(torch.randint(2, ())),
            "old": lambda: self.old.randint(2),
            "anew": lambda: int(self.anew.integers(2)),
            "when made": lambda: int(self.own.integers(2)),
            "unseeded": lambda: int(np.random.default_rng().integers(2)),
        }[self.source]()


class Echo(Two):
    """It keeps the options that it was last made with."""

    given = None

    def __init__(self, **options):
        Echo.given = options


class Fragile(Two):
    """`fault(env)` may raise, or give a reward, on each step. Tests put one in."""

    metadata = {"reports": ["heads"]}  # noqa: RUF012
    steps = 0  # of all copies

    @staticmethod
    def fault(env):
        return None

    def step(self, actions):
        Fragile.steps += 1
        obs, rewards, *flags, _ = super().step(actions)
        return obs, Fragile.fault(self) or rewards, *flags, {"heads": self.coin}


class Endless(Two):
    def step(self, actions):
        return self.view(), [0.0, 0.0], False, False, {}


class Pair(ParallelEnv):
    """Both see the coin and the time."""

    metadata = {"name": "pair"}  # noqa: RUF012
    possible_agents = ("early", "late")

    def observation_space(self, agent):
        return MultiDiscrete([2, 8])

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.time, self.coin = ["early", "late"], 0, int(self.rng.integers(2))
        return {name: self.view(name) for name in self.agents}, {}

    def view(self, name):
        return [self.coin, self.time]

    def told(self, rewards, terminated=(), truncated=()):
        names = self.agents
        self.agents = [name for name in names if name not in (*terminated, *truncated)]
        flags = ({name: name in marked for name in names} for marked in (terminated, truncated))
        return {name: self.view(name) for name in names}, rewards, *flags, {}

    def step(self, actions):
        return self.told({name: float(actions[name] == self.coin) for name in actions}, actions)


class Sower(Pair):
    """`early` names the coin and leaves. `late` sees if it was right, and reaps after `delay`."""

    def __init__(self, delay=5, shared=True):
        self.metadata, self.delay = {"shared_reward": shared}, delay

    def step(self, actions):
        self.time += 1
        if self.time == 1:
            self.coin = int(actions["early"] == self.coin)
        rewards = dict.fromkeys(actions, float(self.coin * (self.time == self.delay)))
        return self.told(rewards, self.agents if self.time == self.delay else ["early"])


class Cut(Pair):
    """Each earns 1 a step and sees nothing. `early` is truncated after 2 steps, `late` after 6."""

    def view(self, name):
        return [0, 0]

    def step(self, actions):
        self.time += 1
        cut = {2: ["early"], 6: ["late"]}.get(self.time, [])
        return self.told(dict.fromkeys(actions, 1.0), truncated=cut)


class Sloppy(Pair):
    """It has one of the habits of hand-written environments."""

    def __init__(self, habit):
        self.habit = habit
        if habit == "no possible_agents":
            self.possible_agents = ()
        if habit == "not shared":
            self.metadata = {"shared_reward": True}
        if habit in ("heads", "return"):
            self.metadata = {"reports": [habit]}

    def reset(self, seed=None, options=None):
        self.actions = Discrete(2)
        return super().reset(seed)

    def action_space(self, agent):
        return self.actions if self.habit == "late spaces" else Discrete(2)

    def view(self, name):
        return {
            "undeclared dict": {"observation": (self.coin, 0), "action_mask": [1, 1]},
            "past its space": [0, 8 + self.coin],
            "mask of logits": {"observation": (0, 0), "action_mask": [0, -np.inf]},
            "short mask": {"observation": (0, 0), "action_mask": [1]},
            "text": "heads",
        }.get(self.habit, [self.coin, 0])

    def step(self, actions):
        assert self.habit != "asserts"
        obs, rewards, terminated, truncated, infos = super().step(actions)
        if self.habit == "keeps its agents":
            self.agents = ["early", "late"]
        if self.habit == "flag for all":
            self.agents, terminated = ["early", "late"], {"__all__": True}
        other = {"pays by number": {0: 1.0, 1: 1.0}, "not shared": {"early": 1.0, "late": 2.0}}
        other["pays a list"] = [1.0, 1.0]
        infos = {"early": {"return": 0}} if self.habit == "return" else infos
        return obs, other.get(self.habit, rewards), terminated, truncated, infos


class Turns(AECEnv):
    metadata = {"name": "turns"}  # noqa: RUF012


def converted_env():
    from pettingzoo.utils import aec_to_parallel

    return aec_to_parallel(Turns())


for _game in (Two, Tug, Camera, Locked):  # release 0.3, which wrote some fixtures, needs ids
    gymnasium.register(f"Little{_game.__name__}-v0", entry_point=_game)

_ONLY = Pair()


def singleton_env():
    return _ONLY
