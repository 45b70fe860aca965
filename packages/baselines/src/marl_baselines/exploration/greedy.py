"""No exploration at all, which the other strategies build on, and MADDPG's original one."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Greedy:
    """Each agent takes its actor's best action."""

    def __init__(self, setup: Setup) -> None:
        self.team = setup.team
        self.eval_noise = setup.option("eval_noise")

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.greedy(actor, obs, rng)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return None

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """There is nothing to train."""

    def modes(self) -> Mapping[str, Policy]:
        return {"greedy": self.greedy, "noisy": self.noisy}

    def greedy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return actor(obs).argmax(-1)

    def noisy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return sometimes_uniform(
            self.greedy(actor, obs, rng), self.team.actions, self.eval_noise, rng
        )


class Gumbel(Greedy):
    """Each agent samples from the softmax of its logits (Lowe et al. 2017; thesis, Algorithm 3)."""

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        logits = actor(obs)  # [R, N, E, A]
        return (logits + rng.gumbel(logits.shape[1:])).argmax(-1)


def sometimes_uniform(
    actions: Tensor, choices: int, chance: Tensor, rng: RunRng, *, centralised: bool = False
) -> Tensor:
    """Swap actions [R, N, E] for uniform ones, on a coin per agent or on one for the team."""
    _, agents, envs = actions.shape
    coin = rng.uniform((1 if centralised else agents, envs))
    return torch.where(coin < chance, rng.integers(choices, (agents, envs)), actions)
