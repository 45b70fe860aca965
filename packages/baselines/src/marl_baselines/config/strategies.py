"""The options of the exploration strategies. A strategy reads one by `setup.option(name)`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from marl_baselines.config.base import EpsilonConfig, PerRun, Positive, Share


@dataclass(frozen=True, kw_only=True)
class StrategyConfig(EpsilonConfig):
    epsilon_end: PerRun[Share] = 0.01
    temperature_start: PerRun[Positive] = 3.0
    """That of `boltzmann` at step 0, in the units of the logits or Q-values."""
    temperature_end: PerRun[Positive] = 0.3
    """That from `epsilon_steps` on. It falls linearly."""
    eval_noise: PerRun[Share] = 0.05
    """Share of uniform actions in the `noisy` mode."""
    eval_masks: Annotated[int, Ge(1), Le(1_000)] = 8
    """Dropout masks that the `dropout-mean` mode averages over."""
    dropout: PerRun[Annotated[float, Ge(0), Le(0.95)]] = 0.1
    """Share of an actor's hidden units that `thompson` and `autoregressive` drop."""
    hold_masks: bool = False
    """Keep each dropout mask for a whole episode of training."""
    order: tuple[Annotated[int, Ge(0)], ...] = ()
    """The agents' numbers, in the order in which `autoregressive` asks them. By default 0 1 2..."""
    sweeps: Annotated[int, Ge(1), Le(20)] = 2
    """How often `autoregressive-gibbs` asks each agent again."""
