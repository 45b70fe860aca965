"""Prioritised replay (Schaul et al. 2016), in its proportional form.

    P(i) = p_i / sum p, with p_i = (|error_i| + floor)^alpha        weight_i = P(i)^-beta

A draw picks a block of transitions by its sum, and then one within it.
"""

import torch
from torch import Tensor

from marl_baselines.learners.networks import Networks
from marl_baselines.learners.replay.memory import Places, Replay
from marl_baselines.nn.rng import RunRng

FLOOR = 1e-4  # under the errors, so that every transition can still be drawn
WIDEST_BLOCK = 32


class Priorities:
    """`values` is [R, steps in the replay, blocks, width]. Environments fill the blocks."""

    def __init__(self, replay: Replay, networks: Networks) -> None:
        self.replay, (runs, steps) = replay, replay.starts.shape
        self.blocks = -(-replay.envs // WIDEST_BLOCK)
        self.width = -(-replay.envs // self.blocks)
        shape = runs, steps, self.blocks, self.width
        self.values = networks.keep("priorities", torch.zeros(shape))
        self.sums = networks.keep("priorities.sums", torch.zeros(shape[:3]))
        self.highest = networks.keep("priorities.highest", torch.ones(runs, 1))
        places = torch.arange(self.blocks * self.width, device=self.values.device)
        self.in_use = (places < replay.envs).view(self.blocks, self.width)
        self.run = torch.arange(runs, device=self.values.device)[:, None]
        names = "priority_power", "importance", "anneal_last_step"
        self.alpha, self.first_beta, self.last_step = (networks.option(x)[:, 0] for x in names)

    def add(self) -> None:
        """Give the replay's newest step the highest priority so far, so that it is soon seen."""
        slot = (self.replay.steps - 1) % self.values.shape[1]
        fresh = self.highest[..., None, None] * self.in_use
        self.values[self.run, slot] = fresh
        self.sums[self.run, slot] = fresh.sum(-1)

    def draw(self, size: int, rng: RunRng) -> tuple[Places, Tensor]:
        """Return transitions, and their importance weights [R, B], which have a mean of 1."""
        running = (self.sums * self.replay.whole()[..., None]).flatten(1).double().cumsum(1)
        share = (rng.integers(2**31, (size,)).double() + 0.5) / 2**31
        block = torch.searchsorted(running, share * running[:, -1:])  # [R, B]
        values = self.values.flatten(1, 2)[self.run, block]  # [R, B, width]
        within = values.cumsum(-1)
        at = (within < rng.uniform((size, 1)) * within[..., -1:]).sum(-1)
        newest, slot = self.replay.steps - 1, block // self.blocks
        step = newest - (newest - slot) % self.values.shape[1]
        done = (self.replay.steps * self.replay.envs / self.last_step).clamp(max=1.0)
        beta = self.first_beta + (1 - self.first_beta) * done
        weights = values.gather(2, at[..., None])[..., 0] ** -beta
        env = block % self.blocks * self.width + at
        return Places(step, env), weights / weights.mean(1, keepdim=True)

    def update(self, places: Places, errors: Tensor) -> None:
        """Take the errors' sizes [R, B]. A run that has diverged must still draw valid places."""
        fresh = (errors.nan_to_num(1.0).clamp(max=1e6) + FLOOR) ** self.alpha
        block = places.step % self.values.shape[1] * self.blocks + places.env // self.width
        at = block * self.width + places.env % self.width
        # Of a transition that was drawn twice, the larger counts, on any device.
        self.values.flatten(1).scatter_reduce_(1, at, fresh, "amax", include_self=False)
        self.sums.flatten(1)[self.run, block] = self.values.flatten(1, 2)[self.run, block].sum(-1)
        self.highest.copy_(torch.maximum(self.highest, fresh.amax(1, keepdim=True)))
