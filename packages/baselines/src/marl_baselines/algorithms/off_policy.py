"""Algorithms that learn from a replay buffer, and explore by any strategy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.algorithms.base import Act, Algorithm
from marl_baselines.batch import Batch, Observation, tree_map
from marl_baselines.config.base import (
    EVERY_KIND,
    Count,
    Fraction,
    OnlyWith,
    PerRun,
    Rate,
    Steps,
    Weight,
)
from marl_baselines.config.neural import AnnealedConfig, BatchSize
from marl_baselines.errors import UserError
from marl_baselines.exploration.autoregressive import Autoregressive, Gibbs
from marl_baselines.exploration.boltzmann import Boltzmann
from marl_baselines.exploration.epsilon import Epsilon
from marl_baselines.exploration.greedy import Greedy, Mode
from marl_baselines.exploration.noise import Gaussian
from marl_baselines.exploration.registry import find_strategies
from marl_baselines.networks import AgentNetwork
from marl_baselines.networks.per_agent import ALL

Lookahead = Annotated[int, Ge(1), Le(50)]
ReplaySize = Annotated[int, Ge(1), Le(2**31)]
BURN_IN = 0.25  # of a sequence that starts within an episode: it only fills the hidden state


@dataclass(frozen=True, kw_only=True)
class ExplorationConfig(
    Gibbs.Config, Autoregressive.Config, Boltzmann.Config, Greedy.Config, Epsilon.Config
):
    """The options of the built-in strategies, so that a sweep can gain any of those later."""

    @classmethod
    def strategy_configs(cls, explore: Sequence[str]) -> list[type]:
        return [kind.Config for name in explore for kind in find_strategies(name)]


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(ExplorationConfig, AnnealedConfig):
    takes_layers = True
    stochastic: ClassVar[bool] = False  # its policy is its actors' softmax, and not their argmax

    gamma: PerRun[Fraction] = 0.99
    """The discount factor."""
    tau: PerRun[Rate] = 0.05
    """The Polyak coefficient: the fraction of the gap that a target closes per update."""
    batch_size: BatchSize = 1_024
    """Transitions per update."""
    lookahead: Lookahead = 1
    """The n of n-step returns."""
    update_interval: Count = 100
    """Steps per update."""
    replay_size: ReplaySize = 1_000_000
    """The capacity of a run's replay buffer: a row per step, and one more per truncation."""
    prioritised: bool = False
    """Use prioritised experience replay, PER (Schaul et al. 2016)."""
    per_alpha: Annotated[PerRun[Fraction], OnlyWith("prioritised")] = 0.6
    """PER's alpha: a transition's priority is its TD error to this power."""
    per_beta: Annotated[PerRun[Fraction], OnlyWith("prioritised")] = 0.4
    """PER's beta at step 0, the exponent of the importance weights. It is 1 at `anneal_steps`."""
    warmup_steps: Steps = 10_000
    """Steps of uniform actions before the first update."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay_size < 4 * self.envs:
            raise UserError(
                f"replay_size must be at least 4 times envs, {4 * self.envs}, "
                f"got {self.replay_size}"
            )
        if self.steps <= self.warmup_steps:
            raise UserError(
                f"steps={self.steps} would end within warmup_steps={self.warmup_steps}, before "
                "any learning; raise steps or lower warmup_steps"
            )


@dataclass(frozen=True, kw_only=True)
class OneRateConfig(ReplayConfig):
    lr: PerRun[Rate] = 1e-3
    """Adam's learning rate."""

    @property
    def actor_lr(self) -> float:
        """The learning rate of any networks that a strategy has."""
        return self.lr


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(ReplayConfig):
    actor_lr: PerRun[Rate] = 1e-3
    """Adam's learning rate for the actors."""
    critic_lr: PerRun[Rate] = 3e-3
    """Adam's learning rate for the critics."""


@dataclass(frozen=True, kw_only=True)
class DdpgConfig(ActorCriticConfig, Gaussian.Config):
    takes_actions = EVERY_KIND

    logit_penalty: PerRun[Weight] = 1e-3
    """Weight of the mean squared logit in an actor's loss."""


class OffPolicy(Algorithm):
    """An algorithm with a replay buffer. Its updates get a `Batch` of [N, B] transitions.

    A subclass sets `actor` to the module that maps an `Observation` to logits or Q-values
    [N, B, A], and defines `loss` or `update`. The strategy that `explore` names then acts for it.
    """

    Config: ClassVar[Any] = OneRateConfig
    actor: Any
    strategy: Greedy
    td_errors: Tensor | None = None
    """Set this in an update to the errors [N, B] or [B] by which PER ranks the transitions."""

    @property
    def recurrent(self) -> AgentNetwork | None:
        """The part of the actor that has a GRU."""
        networks = (x for x in self.actor.modules() if isinstance(x, AgentNetwork))
        return next((network for network in networks if network.hidden_size), None)

    @property
    def hidden_size(self) -> int:  # type: ignore[override]
        return self.recurrent.hidden_size if self.recurrent else 0

    @property
    def sequence(self) -> int:
        """The steps in a row that an update takes from each place in the buffer."""
        return getattr(self.config, "sequence", 8) if self.hidden_size else 1

    def logits(self, seen: Observation, dropout_masks: Sequence[Tensor] = ()) -> Tensor:
        """Return the actor's outputs, with illegal actions ruled out."""
        if dropout_masks and not isinstance(self.actor, AgentNetwork):
            raise UserError("a strategy with dropout needs an actor that is an AgentNetwork")
        noise = {"dropout_masks": dropout_masks} if dropout_masks else {}
        return self.actions.mask(self.actor(seen, **noise), seen)

    def act(self, seen: Observation) -> Tensor | tuple[Tensor, Tensor]:
        return self._follow(partial(self.strategy.act, step=self.step), seen)

    def modes(self) -> dict[str, Act]:
        return {name: partial(self._follow, mode) for name, mode in self.strategy.modes().items()}

    def _follow(self, mode: Mode, seen: Observation) -> tuple[Tensor, Tensor]:
        seen = self.recurrent.remember(seen) if self.recurrent else seen
        return mode(self.logits, seen), seen.hidden_state

    def actor_losses(self, batch: Batch, logits: Tensor, agents: slice = ALL) -> Tensor:
        """Judge the logits [n, B, A] of some agents, by which a strategy trains its own actors.

        By default this is the cross-entropy with the actor's greedy action. Returns [n, B].
        """
        best = self.actions.greedy(self.logits(batch)[agents])
        return -self.actions.distribution(logits).log_prob(best)

    def learn(self, steps: Batch) -> None:
        """Make one update from sequences [N, T, B] of the buffer."""
        batch = self.transitions(self.unroll(self.assign_rewards(steps)))
        self.update(batch)
        self.strategy.update(self, batch.map(Tensor.detach))
        self.update_targets()

    def unroll(self, steps: Batch) -> Batch:
        """Fill in the hidden states. They start as zeros, as in DRQN, and need a burn-in."""
        if not self.recurrent:
            return steps
        t = torch.arange(steps.first.shape[1])[:, None]
        counts = ((steps.first & (t > 0)).cumsum(1) > 0) | (t >= int(BURN_IN * self.sequence))
        return self.recurrent.unroll(steps).replace(weight=steps.weight * counts)

    def transitions(self, steps: Batch) -> Batch:
        """Join every `lookahead` steps in a row into one transition, within their episode."""
        batch = steps.at(slice(self.sequence))
        goes_on = torch.ones_like(batch.discount, dtype=torch.bool)  # [1 or N, T, B]
        for ahead in range(1, self.config.lookahead):
            later = steps.at(slice(ahead, ahead + self.sequence))
            goes_on = goes_on & ~(later.first[:1] | batch.truncated.any(0))
            batch = batch.replace(
                reward=batch.reward + (goes_on & ~batch.terminated) * batch.discount * later.reward,
                team_reward=batch.team_reward + goes_on * batch.discount * later.team_reward,
                terminated=batch.terminated | (goes_on & later.terminated),
                truncated=_where(goes_on, later.truncated, batch.truncated),
                discount=_where(goes_on, batch.discount * later.discount, batch.discount),
                next=tree_map(partial(_where, goes_on), later.next, batch.next),
            )
        return batch.map(lambda x: x.flatten(1, 2))


def _where(condition: Tensor, x: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(condition[(..., *[None] * (x.dim() - condition.dim()))], x, otherwise)
