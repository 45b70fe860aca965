"""The strategies by name. Listing them does not import torch."""

import re
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from marl_baselines.errors import UserError, unknown

if TYPE_CHECKING:
    from marl_baselines.exploration.protocol import Strategy

STRATEGIES: "dict[str, Strategy | str]" = {
    "gumbel": "marl_baselines.exploration.greedy:Gumbel",
    "epsilon": "marl_baselines.exploration.epsilon:Epsilon",
    "central-epsilon": "marl_baselines.exploration.epsilon:CentralEpsilon",
    "thompson": "marl_baselines.exploration.thompson:Thompson",
    "autoregressive": "marl_baselines.exploration.autoregressive:Autoregressive",
    "autoregressive-random": "marl_baselines.exploration.unordered:RandomOrder",
    "autoregressive-gibbs": "marl_baselines.exploration.unordered:Gibbs",
    "boltzmann": "marl_baselines.exploration.boltzmann:Boltzmann",
    "gaussian": "marl_baselines.exploration.noise:Gaussian",
    "ou": "marl_baselines.exploration.noise:OrnsteinUhlenbeck",
}


def register_strategy(name: str, strategy: "Strategy") -> None:
    """Let `explore` name a strategy of your own: a class, or any function of a `Setup`."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):  # it becomes part of file names
        raise UserError(f"a strategy's name is a letter, then a-z, 0-9, - or _, got {name!r}")
    if isinstance(STRATEGIES.get(name), str):
        raise UserError(f"the name {name!r} belongs to a built-in strategy; choose another")
    STRATEGIES[name] = strategy


def find_strategy(name: str) -> "Strategy":
    """Return the strategy with this name, the class at `module:Class`, or `outer+inner`."""
    if "+" in name:
        return _layered(*name.split("+", 1))
    if name not in STRATEGIES and not re.fullmatch(r"[A-Za-z_][\w.]*:\w+", name, re.ASCII):
        raise unknown("strategy", name, STRATEGIES)
    found = STRATEGIES.get(name, name)
    if not isinstance(found, str):
        return found
    try:
        strategy = resolve_name(found)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot import the strategy {name!r}: {error}") from None
    for method in ("act", "forget", "masks", "learn", "modes"):
        if not hasattr(strategy, method):
            raise UserError(
                f"{name} is no exploration strategy, as it has no method {method}; subclass "
                "marl_baselines.Greedy"
            )
    return cast("Strategy", strategy)


def _layered(outer: str, inner: str) -> "Strategy":
    from marl_baselines.exploration.layered import Layer, Layered

    found = find_strategy(outer)
    if not (isinstance(found, type) and issubclass(found, Layer)):
        raise UserError(
            f"{outer} chooses actions itself, so it cannot go on top of {inner}; before the +, put "
            "epsilon, central-epsilon, gaussian or ou"
        )
    if outer in inner.split("+"):
        raise UserError(f"{outer}+{inner} names {outer} twice")
    return Layered(found, find_strategy(inner))
