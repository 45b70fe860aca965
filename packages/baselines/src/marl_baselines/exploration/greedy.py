"""No exploration at all, which the other strategies build on, and MADDPG's original one."""

from collections.abc import Mapping

from torch import Tensor

from marl_baselines.envs.team import Team
from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.nn.actions import Choices, Quantities, sampled
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Greedy:
    """Each agent follows its actor: by its best action, or by a sample if it is stochastic."""

    continuous: bool | None = None  # whether actions must be, or must not be; None if either does

    def __init__(self, setup: Setup) -> None:
        self.team, self.actions = setup.team, actions_of(setup.team)
        self.eval_noise, self.stochastic = setup.option("eval_noise"), setup.config.stochastic

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return (self.sampled if self.stochastic else self.greedy)(actor, obs, rng)

    def forget(self, ended: Tensor) -> None:
        """There is nothing to forget."""

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return None

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """There is nothing to train."""

    def modes(self) -> Mapping[str, Policy]:
        modes = {"greedy": self.greedy, "noisy": self.noisy}
        return modes | {"sampled": self.sampled} if self.stochastic else modes

    def sampled(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return sampled(actor(obs), rng)

    def greedy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return self.actions.best(actor(obs))

    def noisy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        actions = self.greedy(actor, obs, rng)
        slips = rng.uniform(obs.shape[1:3]) < self.eval_noise
        return self.actions.where(slips, self.actions.uniform(obs, rng), actions)


class Gumbel(Greedy):
    """Each agent samples from the softmax of its logits (Lowe et al. 2017; thesis, Algorithm 3)."""

    continuous = False

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.sampled(actor, obs, rng)


def actions_of(team: Team) -> Choices:
    kind = Quantities if team.continuous else Choices
    return kind(team.actions, team.legal if team.masked else None)
