"""Classic arenas of multi-agent learning. Importing the package registers its Gymnasium ids."""

from typing import TYPE_CHECKING, Any

from marl_arenas.core.seeding import expand_seed
from marl_arenas.registration import register_all

if TYPE_CHECKING:
    from marl_arenas.core.pettingzoo import env, parallel_env

__version__ = "0.2.0"
__all__ = ["env", "expand_seed", "parallel_env"]

register_all()


def __getattr__(name: str) -> Any:
    if name not in ("env", "parallel_env"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from marl_arenas.core import pettingzoo  # slow to import, and most programs never need it

    return getattr(pettingzoo, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
