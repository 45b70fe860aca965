"""Prioritised replay (Schaul et al. 2016), in its proportional form.

    P(i) = p_i / sum p, with p_i = (|error_i| + floor)^alpha        weight_i = P(i)^-beta

A draw picks a block of transitions by its sum, and then one within it.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from marl_baselines.engine.backend import in_memory
from marl_baselines.engine.coins import progress
from marl_baselines.engine.replay import Places, Replay
from marl_baselines.engine.rng import RunRng

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner

FLOOR = 1e-4  # under the errors, so that every transition can still be drawn
WIDEST_BLOCK = 32


class Priorities:
    """Each step in the replay has some blocks, which its environments fill."""

    def __init__(self, replay: Replay, learner: "NeuralLearner") -> None:
        self.replay, (runs, self.steps) = replay, replay.starts.shape
        self.blocks = -(-replay.envs // WIDEST_BLOCK)
        self.width = -(-replay.envs // self.blocks)
        # Both are flat, because the compiler copies all of a tensor to write through a view. The
        # last block takes the writes that are not to count.
        count = self.steps * self.blocks
        self.values = learner.keep("priorities", torch.zeros(runs, (count + 1) * self.width))
        self.sums = learner.keep("priorities.sums", torch.zeros(runs, count))
        self.highest = learner.keep("priorities.highest", torch.ones(runs, 1))
        self.places = torch.arange(self.blocks * self.width, device=self.values.device)
        self.run = torch.arange(runs, device=self.values.device)[:, None]
        names = "per_alpha", "per_beta", "anneal_steps"
        self.alpha, self.first_beta, self.last_step = (learner.stack.option(x)[:, 0] for x in names)

    def _of_blocks(self, block: Tensor) -> Tensor:
        return self.values.view(len(block), -1, self.width)[self.run, block]  # [R, B, width]

    def add(self) -> None:
        """Give the replay's newest step the highest priority so far, so that it is soon seen."""
        slot = (self.replay.steps - 1) % self.steps
        fresh = self.highest * (self.places < self.replay.envs)
        self.values[self.run, slot * len(self.places) + self.places] = fresh
        sums = fresh.view(len(fresh), self.blocks, -1).sum(-1)
        self.sums[self.run, slot * self.blocks + self.places[: self.blocks]] = sums

    def draw(self, size: int, rng: RunRng) -> tuple[Places, Tensor]:
        """Return transitions, and their importance weights [R, B], which have a mean of 1."""
        sums = self.sums.view(len(self.sums), -1, self.blocks) * self.replay.whole()[..., None]
        running = sums.flatten(1).double().cumsum(1)
        # One draw from each of B equal parts of the total, as in the paper.
        fraction = (torch.arange(size, device=sums.device) + rng.uniform((size,)).double()) / size
        mass = in_memory(fraction * running[:, -1:])
        block = torch.searchsorted(running, mass)  # [R, B]
        beyond = (running.gather(1, block) - mass) / self.sums.gather(1, block)
        values = in_memory(self._of_blocks(block))
        within = values.cumsum(-1)
        reach = in_memory((1 - beyond).float().clamp(min=0) * within[..., -1])
        at = (within < reach[..., None]).sum(-1)
        newest = self.replay.steps - 1
        step = newest - (newest - block // self.blocks) % self.steps
        done = progress(self.replay.steps * self.replay.envs, self.last_step)
        beta = self.first_beta + (1 - self.first_beta) * done
        weights = in_memory(values.gather(2, at[..., None])[..., 0] ** -beta)
        places = Places(in_memory(step), in_memory(block % self.blocks * self.width + at))
        return places, in_memory(weights / weights.mean(1, keepdim=True))

    def update(self, places: Places, errors: Tensor) -> None:
        """Take the errors' sizes [R, B]. A run that has diverged must still draw valid places."""
        fresh = (errors.nan_to_num(1.0).clamp(max=1e6) + FLOOR) ** self.alpha
        at = places.step % self.steps * len(self.places) + places.env
        # Repeated draws lie side by side. Only the first counts, whatever the order of writing.
        repeats = at == torch.nn.functional.pad(at[:, :-1], (1, 0), value=-1)
        self.values[self.run, torch.where(repeats, self.values.shape[1] - 1, at)] = fresh
        block = in_memory(at // self.width)
        self.sums[self.run, block] = self._of_blocks(block).sum(-1)
        self.highest.copy_(torch.maximum(self.highest, fresh.amax(1, keepdim=True)))
