"""Who explores when. The coins are tossed ahead, for a block of rounds at once."""

from itertools import groupby

import numpy as np
import torch

from marl_baselines.engine.coins import Coins
from marl_baselines.engine.rng import RunKeys
from marl_baselines.engine.stack import Stack

ROUNDS_PER_KEY = 1_024  # a run's coins follow from its seed and the round, whatever the block
COINS_PER_BLOCK = 2**18


class CoinBlocks:
    def __init__(self, stack: Stack) -> None:
        runs, agents, self.envs = len(stack.runs), stack.layout.agents, stack.config.envs
        fitting = max(1, COINS_PER_BLOCK // (runs * agents * self.envs))
        self.rounds = min(ROUNDS_PER_KEY, 1 << fitting.bit_length() - 1)
        self.heads = np.zeros((runs, self.rounds, agents, self.envs), np.bool_)
        self.groups: list[tuple[slice, Coins, RunKeys]] = []
        start = 0
        for explore, group in groupby(run.explore for run in stack.runs):
            part = stack.of(span := slice(start, start := start + len(list(group))))
            coins = Coins(part.option, centralised=explore == "central-epsilon")
            self.groups.append((span, coins, part.keys("coins")))

    def toss(self, now: int) -> None:
        """Fill `heads` for the block that holds the round `now`."""
        first, shape = now - now % self.rounds, self.heads.shape[1:]
        steps = torch.arange(first, first + self.rounds)[:, None, None] * self.envs
        for runs, coins, keys in self.groups:
            calls, rounds = divmod(first, ROUNDS_PER_KEY)
            rng = keys.ahead(calls, rounds * coins.count(*shape[1:]))
            self.heads[runs] = coins.toss(steps, shape, rng).numpy()
