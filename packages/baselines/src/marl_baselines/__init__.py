"""Multi-agent reinforcement learning baselines. Everything that `marl` does is a call here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marl_baselines.config import MaddpgConfig
from marl_baselines.errors import UserError
from marl_baselines.exploration.registry import register_strategy

if TYPE_CHECKING:
    from marl_baselines.exploration.greedy import Greedy
    from marl_baselines.training.job import train

__version__ = "0.1.0"
__all__ = ["Greedy", "MaddpgConfig", "UserError", "register_strategy", "train"]

# Imported on first use, because they bring in torch.
_LAZY = {"Greedy": "exploration.greedy", "train": "training.job"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
