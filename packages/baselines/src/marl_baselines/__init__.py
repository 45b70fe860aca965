"""Multi-agent reinforcement learning baselines. Everything that `marl` does is a call here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marl_baselines.config import make_config
from marl_baselines.config.base import PerRun
from marl_baselines.config.neural import CentralConfig, TeamConfig
from marl_baselines.errors import UserError
from marl_baselines.exploration.registry import register_strategy

if TYPE_CHECKING:
    from marl_baselines.algorithms.maddpg import MaddpgConfig
    from marl_baselines.algorithms.off_policy import OffPolicy
    from marl_baselines.algorithms.on_policy import OnPolicy
    from marl_baselines.analysis.pictures import plot
    from marl_baselines.analysis.tables import compare, marl_eval_data, report
    from marl_baselines.batch import Batch, Observation
    from marl_baselines.exploration.greedy import Greedy
    from marl_baselines.policies.evaluating import evaluate
    from marl_baselines.policies.features import select_features
    from marl_baselines.policies.policy import load_policy
    from marl_baselines.policies.tables import load_tables
    from marl_baselines.policies.watching import watch
    from marl_baselines.reproductions.study import reproduce
    from marl_baselines.spec import EnvSpec
    from marl_baselines.training.launch import resume, sweep, train

__version__ = "0.4.0"
__all__ = [
    "Batch",
    "CentralConfig",
    "EnvSpec",
    "Greedy",
    "MaddpgConfig",
    "Observation",
    "OffPolicy",
    "OnPolicy",
    "PerRun",
    "TeamConfig",
    "UserError",
    "compare",
    "evaluate",
    "load_policy",
    "load_tables",
    "make_config",
    "marl_eval_data",
    "plot",
    "register_strategy",
    "report",
    "reproduce",
    "resume",
    "select_features",
    "sweep",
    "train",
    "watch",
]

# Imported on first use, because they bring in torch, pandas or matplotlib.
_LAZY = {
    "Greedy": "exploration.greedy",
    "MaddpgConfig": "algorithms.maddpg",
    "OffPolicy": "algorithms.off_policy",
    "OnPolicy": "algorithms.on_policy",
    "Batch": "batch",
    "Observation": "batch",
    "EnvSpec": "spec",
    "evaluate": "policies.evaluating",
    "load_policy": "policies.policy",
    "load_tables": "policies.tables",
    "select_features": "policies.features",
    "watch": "policies.watching",
    "reproduce": "reproductions.study",
    "plot": "analysis.pictures",
    **dict.fromkeys(["compare", "marl_eval_data", "report"], "analysis.tables"),
    **dict.fromkeys(["resume", "sweep", "train"], "training.launch"),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
