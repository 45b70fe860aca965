"""Repeated two-player matrix games. Importing the package registers its Gymnasium ids."""

from typing import TYPE_CHECKING, Any

import gymnasium

from ipd.presets import PRESETS
from ipd.scripts import SCRIPTS, Scripted
from ipd.seeding import expand_seed
from ipd.single import match

if TYPE_CHECKING:
    from ipd.pettingzoo import env, parallel_env

__version__ = "0.2.0"
__all__ = ["SCRIPTS", "Scripted", "env", "expand_seed", "match", "parallel_env"]

for _name in PRESETS:
    gymnasium.register(
        f"{_name}-v0",
        entry_point="ipd.single:MatrixGameEnv",
        vector_entry_point="ipd.vector:MatrixGameVectorEnv",
        order_enforce=False,  # no wrapper, so that `env.payoffs` and the like stay reachable
        disable_env_checker=True,  # it expects one reward and warns about a list
        kwargs={"preset": _name},
    )


def __getattr__(name: str) -> Any:
    if name not in ("env", "parallel_env"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ipd import pettingzoo  # slow to import, and most programs never need it

    return getattr(pettingzoo, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
