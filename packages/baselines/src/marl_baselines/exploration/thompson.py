"""MADDPG-TS: Thompson sampling, with dropout as the posterior over actors (thesis, section 4.2)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.protocol import Policy, Setup
from marl_baselines.nn.mlp import Masks, Mlp, dropout_masks
from marl_baselines.nn.rng import RunRng


class Thompson(Greedy):
    """Each agent takes the best action of its actor under a new dropout mask."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.rate = setup.option("dropout")
        self.eval_masks = setup.config.eval_masks

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.dropout(actor, obs, rng)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks:
        _, agents, batch, _ = obs.shape
        return dropout_masks(actor.sizes[1:-1], agents, batch, self.rate, rng)

    def modes(self) -> Mapping[str, Policy]:
        return {**super().modes(), "dropout": self.dropout, "dropout-mean": self.dropout_mean}

    def sample(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        """Return logits from the posterior."""
        return actor(obs, self.masks(actor, obs, rng))

    def dropout(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return self.actions.best(self.sample(actor, obs, rng))

    def dropout_mean(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        logits = self.sample(actor, obs.repeat(1, 1, self.eval_masks, 1), rng)
        return self.actions.best(torch.unflatten(logits, 2, (self.eval_masks, -1)).mean(2))
