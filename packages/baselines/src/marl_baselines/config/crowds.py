"""The options of the algorithms for crowds."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from marl_baselines.config.base import (
    Config,
    Count,
    Envs,
    Episodes,
    EpsilonConfig,
    Names,
    PerRun,
    Positive,
    Rate,
    Share,
    Steps,
)
from marl_baselines.config.deep import BatchSize, DeepConfig, Widths


@dataclass(frozen=True, kw_only=True)
class StatelessConfig(Config):
    tabular = takes_crowds = True

    steps: Count = 1_000
    envs: Literal[1] = 1
    eval_interval: Count = 50
    eval_episodes: Envs = 1
    final_episodes: Episodes = 1
    eval_length: Envs = 100
    device: Literal["auto", "cpu"] = "auto"
    """These always learn on the CPU."""


@dataclass(frozen=True, kw_only=True)
class CleanConfig(StatelessConfig, EpsilonConfig):
    """CLEAN rewards (HolmesParker et al. 2014): agents explore only in counterfactuals."""

    algorithm, learner, strategies = "clean", "crowds.clean:Clean", ("epsilon",)

    epsilon_start: PerRun[Share] = 0.1
    credit: Literal["clean", "difference", "global"] = "clean"
    """The reward that each agent learns from."""
    alpha: PerRun[Rate] = 0.1
    """Learning rate."""


@dataclass(frozen=True, kw_only=True)
class StatelessMfConfig(StatelessConfig):
    learner, strategies = "crowds.mean_field:StatelessMeanField", ("gumbel",)

    explore: Names = strategies
    """It samples from its own softmax."""
    steps: Count = 2_000
    eval_episodes: Envs = 10
    final_episodes: Episodes = 100
    mean_field: bool = True
    """Let the critic see the neighbours' mean action. Without it, the agents are independent."""
    memory: PerRun[Share] = 0.9
    """The weight of past steps in the critic's fit is multiplied by this at each step."""
    warmup_steps: Steps = 20
    """Steps of uniform actions before the first fit."""


@dataclass(frozen=True, kw_only=True)
class StatelessMfQConfig(StatelessMfConfig):
    """Mean-field Q (Yang et al. 2018), for games with nothing to see but the mean action."""

    algorithm = "stateless-mf-q"

    memory: PerRun[Share] = 0.995
    temperature_start: PerRun[Positive] = 2.0
    """The softmax's temperature at step 0."""
    temperature: PerRun[Positive] = 5e-4
    """That from `cooling_steps` on. It falls geometrically."""
    cooling_steps: PerRun[Count | None] = None
    """By default, half of `steps`."""
    mean_rate: PerRun[Rate] = 0.01
    """Where all agents are neighbours, they answer a running mean with this rate."""

    @property
    def cooling_last_step(self) -> int:
        return self.cooling_steps or max(1, self.steps // 2)

    def scheduled(self) -> Self:
        return replace(self, cooling_steps=self.cooling_last_step)


@dataclass(frozen=True, kw_only=True)
class StatelessMfAcConfig(StatelessMfConfig):
    """Mean-field actor-critic (Yang et al. 2018), for games with nothing to see."""

    algorithm = "stateless-mf-ac"

    actor_lr: PerRun[Positive] = 0.05
    """The most that the logits move apart in a step."""


@dataclass(frozen=True, kw_only=True)
class SharedDqnConfig(DeepConfig, EpsilonConfig):
    """One Q-network for a whole population (Yang et al. 2017), which learns as it lives."""

    algorithm, learner, strategies = "shared-dqn", "crowds.shared_dqn:SharedDqn", ("epsilon",)
    takes_crowds = True

    steps: Count = 3_000
    envs: Envs = 1
    eval_interval: Count = 250
    eval_episodes: Envs = 1
    final_episodes: Episodes = 1
    eval_length: Envs = 50
    epsilon_start: PerRun[Share] = 0.1
    hidden: Widths = (32, 32)
    max_grad_norm: PerRun[Positive] = 10.0
    compile: Literal["off"] = "off"
    """Its shapes change with the population, so it is never compiled."""
    precision: Literal["float32"] = "float32"
    """Its time goes into reading observations, so narrower products gain nothing."""
    gamma: PerRun[Share] = 0.9
    """Discount."""
    lr: PerRun[Rate] = 1e-3
    """Adam's rate."""
    reward_scale: PerRun[Positive] = 12.0
    """Rewards are multiplied by this for learning."""
    batch_size: BatchSize = 256
    """Transitions of each step that it learns from."""
