"""Level-based foraging. Importing the package registers its Gymnasium ids."""

from typing import TYPE_CHECKING, Any

from lbforaging.registration import (
    register,
    register_common_envs,
    register_grid_envs,
    register_v2_envs,
)
from lbforaging.seeding import expand_seed

if TYPE_CHECKING:
    from lbforaging.pettingzoo import env, parallel_env

__version__ = "3.1.0"
__all__ = [
    "env",
    "expand_seed",
    "parallel_env",
    "register",
    "register_grid_envs",
    "register_v2_envs",
]

register_common_envs()


def __getattr__(name: str) -> Any:
    if name not in ("env", "parallel_env"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lbforaging import pettingzoo  # slow to import, and most programs never need it

    return getattr(pettingzoo, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
