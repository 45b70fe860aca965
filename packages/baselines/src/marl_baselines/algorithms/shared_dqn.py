"""One Q-network for a whole population (Yang et al. 2017). Identities are part of what agents see.

After each step, Q(o, a) of some of the living moves towards r + gamma max Q(o'), or towards r for
those who died. There is no replay and no target network.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from marl_baselines.algorithms.base import Act, Algorithm
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import (
    Count,
    Envs,
    Episodes,
    EpsilonConfig,
    Fraction,
    PerRun,
    Positive,
    Rate,
)
from marl_baselines.config.neural import BatchSize, NeuralConfig, Widths
from marl_baselines.errors import UserError
from marl_baselines.exploration.epsilon import epsilon_at
from marl_baselines.functional import gather, td_target
from marl_baselines.networks import AgentNetwork
from marl_baselines.spec import EnvSpec


class SharedDqn(Algorithm):
    """One Q-network for a whole population (Yang et al. 2017), which learns as it lives.

    A crowd's agents are all alike, so they come as the batch of one agent: [1, B].
    """

    anonymous, centre_obs = True, False  # an empty cell stays 0

    @dataclass(frozen=True, kw_only=True)
    class Config(NeuralConfig, EpsilonConfig):
        strategies, takes_crowds = ("epsilon",), True

        steps: Count = 3_000
        envs: Envs = 1
        eval_interval: Count = 250
        eval_episodes: Envs = 1
        final_episodes: Episodes = 1
        epsilon_start: PerRun[Fraction] = 0.1
        hidden: Widths = (32, 32)
        max_grad_norm: PerRun[Positive] = 10.0
        compile: Literal["off"] = "off"
        """Its time goes into reading observations, so it is never compiled."""
        precision: Literal["float32"] = "float32"
        """Its time goes into reading observations, so narrower products gain nothing."""
        gamma: PerRun[Fraction] = 0.99
        """The discount factor."""
        lr: PerRun[Rate] = 1e-3
        """Adam's learning rate."""
        reward_scale: PerRun[Positive] = 1.0
        """Rewards are multiplied by this for learning."""
        batch_size: BatchSize = 256
        """Transitions of each step that it learns from."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        if not spec.crowd or spec.masked:
            raise UserError(
                f"shared-dqn is for crowds, as in PredatorPrey-v0, and {spec.name} is none"
            )
        if spec.stateless:
            raise UserError(f"{spec.name} has no state to see; use stateless-mf-q")
        self.q = AgentNetwork(spec, config, spec.n_actions, n_agents=1)

    def greedy(self, seen: Observation) -> Tensor:
        return self.q(seen).max(-1).indices  # type: ignore[no-any-return]

    def act(self, seen: Observation) -> Tensor:
        best = self.greedy(seen)
        explores = torch.rand(best.shape) < epsilon_at(self.step, self.config)
        return torch.where(explores, torch.randint(self.spec.n_actions, best.shape), best)

    def modes(self) -> dict[str, Act]:
        return {"greedy": self.greedy}

    def loss(self, batch: Batch) -> Tensor:
        reward, next_q = self.config.reward_scale * batch.reward, self.q(batch.next).amax(-1)
        target = td_target(reward, next_q, batch.terminated, self.config.gamma)
        return (gather(self.q(batch), batch.action) - target).square().mean()
