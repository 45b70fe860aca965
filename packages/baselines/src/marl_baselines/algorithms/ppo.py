"""PPO (Schulman et al. 2017) for teams: IPPO (de Witt et al. 2020) and MAPPO (Yu et al. 2022).

    ratio = pi(a | o) / pi_old(a | o)        actor: maximise min(ratio A, clip(ratio) A) + entropy

A is the generalised advantage estimate (Schulman et al. 2016), and the critic learns normalised
returns. The two algorithms differ only in what their critic sees.
"""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le
from torch import Tensor, nn

from marl_baselines.algorithms.base import Act
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import (
    EVERY_KIND,
    Count,
    Envs,
    Fraction,
    PerRun,
    Positive,
    Rate,
    Weight,
)
from marl_baselines.config.neural import CentralConfig, Length, TeamConfig, Widths
from marl_baselines.functional import ppo_clip
from marl_baselines.networks import AgentNetwork, CentralCritic
from marl_baselines.networks.distributions import Categorical
from marl_baselines.networks.value_norm import ValueNorm
from marl_baselines.spec import EnvSpec

OUTPUT_GAIN = 0.01  # so that the first policy is all but uniform


class Ippo(OnPolicy):
    """IPPO (de Witt et al. 2020): PPO, with a critic that sees what its agent sees."""

    @dataclass(frozen=True, kw_only=True)
    class Config(OnPolicy.Config, TeamConfig):
        takes_actions, takes_turns = EVERY_KIND, True

        steps: Count = 5_000_000
        eval_interval: Count = 250_000
        envs: Envs = 256
        rollout: Length = 16
        hidden: Widths = (128, 128)
        layer_norm: bool = True
        max_grad_norm: PerRun[Positive] = 0.5
        anneal: PerRun[Rate] = 0.1
        lr: PerRun[Rate] = 2e-3
        epochs: Annotated[int, Ge(1), Le(100)] = 2
        """Passes over each rollout."""
        minibatches: Annotated[int, Ge(1), Le(1_000)] = 4
        """Gradient steps per epoch. Each takes some environments, shuffled anew for each epoch."""
        clip: PerRun[Positive] = 0.2
        """PPO's clip range epsilon."""
        gae_lambda: PerRun[Fraction] = 0.9
        """The lambda of generalised advantage estimation."""
        entropy: PerRun[Weight] = 0.02
        """The entropy coefficient. It is annealed like the learning rate."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, self.actions.n_outputs, output_gain=OUTPUT_GAIN)
        self.critic, self.hidden_size = self.make_critic(), self.actor.hidden_size
        # Rivals' returns lie far apart, and pooled statistics would drown each one's own spread.
        self.value_norm = ValueNorm(spec.n_agents if config.reward == "own" else 1)

    def make_critic(self) -> nn.Module:
        return AgentNetwork(self.spec, self.config, 1, own_gru=False)

    def value(self, seen: Observation) -> Tensor:
        """Return normalised values [N, T, E]. The critic reads the actor's hidden state."""
        return self.critic(seen)[..., 0]  # type: ignore[no-any-return]

    def policy(self, seen: Observation) -> Categorical:
        return self.actions.distribution(self.actions.mask(self.actor(seen), seen))

    def act(self, seen: Observation) -> tuple[Tensor, Tensor]:
        seen = self.actor.remember(seen)
        return self.policy(seen).sample(), seen.hidden_state

    def greedy(self, seen: Observation) -> tuple[Tensor, Tensor]:
        seen = self.actor.remember(seen)
        return self.actions.greedy(self.actions.mask(self.actor(seen), seen)), seen.hidden_state

    def modes(self) -> dict[str, Act]:
        return {"sampled": self.act, "greedy": self.greedy}

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        """Estimate the advantages and the critic's targets, and note the old policy."""

        def mean(x: Tensor) -> Tensor:
            axes, weight = (1, 2) if self.config.reward == "own" else (0, 1, 2), rollout.weight
            return (x * weight).sum(axes, True) / weight.sum(axes, True).clamp(min=1)

        seen, following = self.actor.remember(rollout), self.actor.remember(rollout.next)
        value, next_value = (self.value_norm.denormalize(self.value(x)) for x in (seen, following))
        returns = self.returns(rollout, next_value, self.config.gae_lambda)
        self.value_norm.update(mean(returns), mean(returns.square()))
        advantage = returns - value - mean(returns - value)
        policy = self.policy(seen)
        self.log(mean_value=rollout.mean(returns), policy_entropy=rollout.mean(policy.entropy()))
        return {
            "advantage": advantage / (mean(advantage.square()).sqrt() + 1e-5),
            "target": self.value_norm.normalize(returns),
            "old_log_prob": policy.log_prob(rollout.action),
            "critic_hidden_state": seen.hidden_state,
        }

    def actor_loss(self, batch: Batch) -> Tensor:
        """Equation 7 of Schulman et al. 2017, with an entropy bonus."""
        policy = self.policy(self.actor.unroll(batch))
        ratio = (policy.log_prob(batch.action) - batch.extras["old_log_prob"]).exp()
        surrogate = ppo_clip(ratio, batch.extras["advantage"], self.config.clip)
        bonus = self.config.entropy * self.annealing * policy.entropy()
        return batch.sum_over_agents(-(surrogate + bonus))

    def critic_loss(self, batch: Batch) -> Tensor:
        value = self.value(batch.replace(hidden_state=batch.extras["critic_hidden_state"]))
        errors = (value - batch.extras["target"]).square()
        self.log(critic_loss=batch.mean(errors))
        return batch.sum_over_agents(errors)

    def update(self, batch: Batch) -> None:
        self.minimize(self.actor_loss(batch), self.actor)
        self.minimize(self.critic_loss(batch), self.critic)


class Mappo(Ippo):
    """MAPPO (Yu et al. 2022): PPO, with one critic that sees all agents and values each."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Ippo.Config, CentralConfig):
        pass

    def make_critic(self) -> nn.Module:
        if self.spec.turns:  # each agent has its own state to value
            return CentralCritic(self.spec, self.config)
        return CentralCritic(self.spec, self.config, self.spec.n_agents, copies=1)

    def value(self, seen: Observation) -> Tensor:
        return super().value(seen) if self.spec.turns else self.critic(seen)[0].movedim(-1, 0)
