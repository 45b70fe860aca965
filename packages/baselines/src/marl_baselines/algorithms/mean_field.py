"""Mean-field Q and mean-field actor-critic (Yang et al. 2018), with one network for all agents.

The critic Q(o, a, m) sees m, the mean one-hot action of the agent's team on the step before. It
moves towards lambda-returns that end in v(o') = sum over b of pi(b) Q'(o', b, m').

    Q:             pi is a softmax of Q / T. Agents act epsilon-greedily
    actor-critic:  pi is an actor that does not see m, and climbs ln pi(a) (return - v(o))

An agent's hidden state is its m.
"""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from marl_baselines.algorithms.base import Act
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import (
    Count,
    Envs,
    EpsilonConfig,
    Fraction,
    Names,
    PerRun,
    Positive,
    Rate,
    Weight,
)
from marl_baselines.config.neural import Length
from marl_baselines.errors import UserError
from marl_baselines.exploration.epsilon import epsilon_at
from marl_baselines.functional import entropy, gather, mask_illegal, masked_argmax, one_hot, sample
from marl_baselines.networks import Encoder, Target, linear
from marl_baselines.spec import EnvSpec


class MeanFieldNetwork(nn.Module):
    """Gives [N, B, A]. If it `sees_mean`, the mean action joins after the first layer."""

    def __init__(self, spec: EnvSpec, config: "MeanField.Config", sees_mean: bool) -> None:
        super().__init__()
        self.encoder, self.sees_mean = Encoder(spec, config), sees_mean
        first, *widths = config.hidden
        sizes = [first + sees_mean * spec.n_actions, *widths]
        layers = [linear(self.encoder.size, first), *(linear(*pair) for pair in pairwise(sizes))]
        self.layers = nn.ModuleList([*layers, linear(sizes[-1], spec.n_actions, std=0.01)])

    def forward(self, seen: Observation) -> Tensor:
        first, second, *others = self.layers
        x = first(self.encoder(seen)).relu()
        x = second(torch.cat([x, seen.hidden_state], dim=-1) if self.sees_mean else x)
        for layer in others:
            x = layer(x.relu())
        return x  # type: ignore[no-any-return]


class MeanField(OnPolicy):
    """The mean-field critic, which both algorithms have."""

    anonymous, centre_obs, communicates = True, False, True

    @dataclass(frozen=True, kw_only=True)
    class Config(OnPolicy.Config):
        spans_teams = True

        steps: Count = 100_000
        envs: Envs = 4
        rollout: Length = 4
        eval_interval: Count = 10_000
        eval_episodes: Envs = 10
        final_episodes: Envs = 50
        mean_field: bool = True
        """Let the critic see its team's mean action. Off, the agents are independent."""
        td_lambda: PerRun[Fraction] = 0.7
        """The lambda of the critic's TD(lambda) targets."""
        tau: PerRun[Rate] = 0.05
        """The Polyak coefficient: the fraction of the gap that the target closes per update."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        if spec.stateless:
            raise UserError(f"{spec.name} has no state to see; use stateless-{config.algorithm}")
        self.hidden_size = spec.n_actions
        self.critic = MeanFieldNetwork(spec, config, sees_mean=True)
        self.target_critic = Target(self.critic)

    @abstractmethod
    def policy(self, seen: Observation, q: Tensor) -> Tensor:
        """Return the probabilities [N, ..., A] by which the values `q` are averaged."""

    def with_mean_action(self, seen: Observation, action: Tensor) -> tuple[Tensor, Tensor]:
        """Return the action, and each agent's m [N, E, A] over those of its team who acted."""
        teams = self.spec.teams or (0,) * self.spec.n_agents
        members = torch.tensor([[float(x == team) for x in teams] for team in sorted(set(teams))])
        chosen = one_hot(action, self.spec.n_actions) * seen.active[..., None]
        totals = torch.tensordot(members, chosen, 1)  # [teams, E, A]
        means = totals / totals.sum(-1, keepdim=True).clamp(min=1) * self.config.mean_field
        return action, torch.tensordot(members.T, means, 1)

    def value(self, seen: Observation) -> Tensor:
        """Equation 10: the mean-field value, under the target critic."""
        q = self.target_critic(seen)
        return (q * self.policy(seen, q)).sum(-1)  # type: ignore[no-any-return]

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        return {"returns": self.returns(rollout, self.value(rollout.next), self.config.td_lambda)}

    def loss(self, batch: Batch) -> Tensor:
        returns = batch.extras["returns"]
        loss = batch.mean((gather(self.critic(batch), batch.action) - returns).square())
        self.log(critic_loss=loss, mean_q=batch.mean(returns))
        return loss


class MeanFieldQ(MeanField):
    """Mean-field Q-learning (Yang et al. 2018): one network, which sees its team's mean action."""

    @dataclass(frozen=True, kw_only=True)
    class Config(MeanField.Config, EpsilonConfig):
        strategies, why_no_others = ("epsilon",), ", which is made for other learners"

        explore: Names = ("epsilon",)
        """It is epsilon-greedy."""
        epsilon_end: PerRun[Fraction] = 0.05
        temperature: PerRun[Positive] = 0.05
        """The temperature of the Boltzmann policy in the targets."""

    def policy(self, seen: Observation, q: Tensor) -> Tensor:
        """Equation 12: the Boltzmann policy."""
        return mask_illegal(q / self.config.temperature, seen.action_mask).softmax(-1)

    def greedy(self, seen: Observation) -> tuple[Tensor, Tensor]:
        return self.with_mean_action(seen, masked_argmax(self.critic(seen), seen.action_mask))

    def act(self, seen: Observation) -> tuple[Tensor, Tensor]:
        best = masked_argmax(self.critic(seen), seen.action_mask)
        explores = torch.rand(best.shape) < epsilon_at(self.step, self.config)
        return self.with_mean_action(seen, torch.where(explores, self.actions.uniform(seen), best))

    def modes(self) -> dict[str, Act]:
        return {"greedy": self.greedy}


class MeanFieldAc(MeanField):
    """Mean-field actor-critic (Yang et al. 2018): the critic sees its team's mean action."""

    @dataclass(frozen=True, kw_only=True)
    class Config(MeanField.Config):
        entropy: PerRun[Weight] = 0.02
        """The entropy coefficient."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = MeanFieldNetwork(spec, config, sees_mean=False)

    def logits(self, seen: Observation) -> Tensor:
        return mask_illegal(self.actor(seen), seen.action_mask)

    def policy(self, seen: Observation, q: Tensor) -> Tensor:
        return self.logits(seen).softmax(-1)

    def act(self, seen: Observation) -> tuple[Tensor, Tensor]:
        return self.with_mean_action(seen, sample(self.logits(seen)))

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        extras = super().prepare(rollout)
        return extras | {"advantage": extras["returns"] - self.value(rollout)}

    def loss(self, batch: Batch) -> Tensor:
        """Add the policy gradient to the critic's loss."""
        log_probs = self.logits(batch).log_softmax(-1)
        gain = gather(log_probs, batch.action) * batch.extras["advantage"]
        actor_loss = batch.mean(-gain - self.config.entropy * entropy(log_probs))
        self.log(actor_loss=actor_loss)
        return super().loss(batch) + actor_loss
