"""The strategies by name. Listing them does not import torch."""

import re
from typing import TYPE_CHECKING, Any

from marl_baselines.errors import UserError
from marl_baselines.plugins import GIVEN, find

if TYPE_CHECKING:
    from marl_baselines.exploration.greedy import Greedy
    from marl_baselines.spec import EnvSpec

STRATEGIES = {
    "gumbel": "marl_baselines.exploration.greedy:Gumbel",
    "epsilon": "marl_baselines.exploration.epsilon:Epsilon",
    "central-epsilon": "marl_baselines.exploration.epsilon:CentralEpsilon",
    "thompson": "marl_baselines.exploration.thompson:Thompson",
    "autoregressive": "marl_baselines.exploration.autoregressive:Autoregressive",
    "autoregressive-random": "marl_baselines.exploration.autoregressive:RandomOrder",
    "autoregressive-gibbs": "marl_baselines.exploration.autoregressive:Gibbs",
    "boltzmann": "marl_baselines.exploration.boltzmann:Boltzmann",
    "gaussian": "marl_baselines.exploration.noise:Gaussian",
    "ou": "marl_baselines.exploration.noise:OrnsteinUhlenbeck",
}


def register_strategy(name: str, strategy: "type[Greedy]") -> None:
    """Let `explore` name a subclass of `Greedy` by a short name."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):  # it becomes part of file names
        raise UserError(f"a strategy's name is a letter, then a-z, 0-9, - or _, got {name!r}")
    if name in STRATEGIES:
        raise UserError(f"the name {name!r} belongs to a built-in strategy; choose another")
    GIVEN[name] = strategy


def find_strategies(name: str) -> "list[type[Greedy]]":
    """Return the class with this name or at `module:Class`, or those of `outer+inner`."""
    from marl_baselines.exploration.greedy import Greedy
    from marl_baselines.exploration.layered import Layer

    parts, kinds = name.split("+"), []
    for depth, part in enumerate(parts, 1):
        kinds.append(kind := find("strategy", part, STRATEGIES))
        if not (isinstance(kind, type) and issubclass(kind, Greedy)):
            raise UserError(f"{part} is no exploration strategy; subclass marl_baselines.Greedy")
        if parts[depth:] and not issubclass(kind, Layer):
            raise UserError(
                f"{part} chooses actions itself, so it cannot go on top of {parts[depth]}; before "
                "the +, put epsilon, central-epsilon, gaussian or ou"
            )
        if part in parts[depth:]:
            raise UserError(f"{name} names {part} twice")
    return kinds


def make_strategy(name: str, spec: "EnvSpec", config: Any) -> "Greedy":
    strategy = None
    for kind, part in zip(find_strategies(name)[::-1], name.split("+")[::-1], strict=True):
        if kind.continuous is not None and (
            spec.n_choices if kind.continuous else spec.n_continuous
        ):
            theirs = "discrete" if kind.continuous else "continuous"
            raise UserError(
                f"{part} cannot explore the {theirs} actions of {spec.name}; try epsilon"
            )
        inner, strategy = strategy, kind(spec, config)
        if inner is not None:
            strategy.inner = inner
    assert strategy is not None
    return strategy
