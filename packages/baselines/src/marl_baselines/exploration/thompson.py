"""MADDPG-TS: Thompson sampling, with dropout as the posterior over actors (thesis, section 4.2)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.protocol import Policy, Setup
from marl_baselines.nn.actions import sampled
from marl_baselines.nn.mlp import Masks, Mlp, dropout_masks
from marl_baselines.nn.rng import RunRng


class Thompson(Greedy):
    """Each agent follows its actor under a dropout mask, which is new each step or each episode."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.rate, config = setup.option("dropout"), setup.config
        self.eval_masks, self.held = config.eval_masks, []
        if config.hold_masks:
            shape = len(self.rate), self.team.agents, config.envs
            self.is_stale = setup.keep("stale", torch.ones(*shape, 1, dtype=torch.bool))
            for layer, width in enumerate(config.hidden):
                self.held.append(setup.keep(f"mask {layer}", torch.ones(*shape, width)))

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        if self.held:
            for held, new in zip(self.held, self.masks(actor, obs, rng), strict=True):
                held.copy_(torch.where(self.is_stale, new, held))
            self.is_stale.fill_(False)
        return self.together(actor, obs, rng, self.held)

    def together(self, actor: Mlp, obs: Tensor, rng: RunRng, held: Masks = ()) -> Tensor:
        """Return the joint action that explores."""
        return self.dropout(actor, obs, rng, held)

    def forget(self, ended: Tensor) -> None:
        if self.held:
            self.is_stale.logical_or_(ended[:, None, :, None])

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks:
        _, agents, batch, _ = obs.shape
        return dropout_masks(actor.sizes[1:-1], agents, batch, self.rate, rng)

    def modes(self) -> Mapping[str, Policy]:
        return {**super().modes(), "dropout": self.dropout, "dropout-mean": self.dropout_mean}

    def sample(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        """Return logits from the posterior."""
        return actor(obs, self.masks(actor, obs, rng))

    def dropout(self, actor: Mlp, obs: Tensor, rng: RunRng, held: Masks = ()) -> Tensor:
        logits = actor(obs, held) if held else self.sample(actor, obs, rng)
        return sampled(logits, rng) if self.stochastic else self.actions.best(logits)

    def dropout_mean(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        logits = self.sample(actor, obs.repeat(1, 1, self.eval_masks, 1), rng)
        return self.actions.best(torch.unflatten(logits, 2, (self.eval_masks, -1)).mean(2))


def of_agent(masks: Masks, agent: int) -> Masks:
    return [mask[:, agent : agent + 1] for mask in masks]
