"""Building one run's algorithm, and calling it so that all that it does follows from its seed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.nn.attention import SDPBackend, sdpa_kernel

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.algorithms.off_policy import OffPolicy
from marl_baselines.algorithms.optimizer import Optimizer
from marl_baselines.batch import tree_map
from marl_baselines.engine.draws import DRAWS, Stream
from marl_baselines.engine.recording import Interceptor
from marl_baselines.engine.spelled_out import SpelledOut
from marl_baselines.envs.global_random import GENERATORS, OwnRandomness
from marl_baselines.errors import UserError
from marl_baselines.experiment import Run
from marl_baselines.exploration.registry import make_strategy
from marl_baselines.networks import Target
from marl_baselines.seeding import derive
from marl_baselines.spec import EnvSpec

aten = torch.ops.aten
PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default)
# Only `update` has gradients and the networks' training mode. `evaluate` has no target networks.
Phase = Literal["evaluate", "act", "prepare", "update"]


def build(spec: EnvSpec, run: Run) -> Algorithm:
    """Return a run's algorithm on the CPU. The run's config has its schedules in steps."""
    config: Any = copy(run.config)
    for name in config.per_run():
        if isinstance(value := getattr(config, name), int | float):
            vars(config)[name] = torch.tensor(value)
    (randomness := OwnRandomness(GENERATORS)).seed(derive(run.seed, "weights")[0])
    with randomness:
        algorithm: Algorithm = config.module(spec, config)
        if isinstance(algorithm, OffPolicy):
            if not isinstance(getattr(algorithm, "actor", None), nn.Module):
                raise UserError(f"{config.algorithm} must set self.actor to the network that acts")
            algorithm.strategy = make_strategy(run.explore, spec, config)
    modules = dict(algorithm.named_modules())
    for name, target in modules.items():
        if isinstance(target, Target) and target.source not in modules.values():
            raise UserError(
                f"{name} follows a network that {config.algorithm} has replaced; make it anew, as "
                "Target(the new network)"
            )
        moves_by_tau = type(algorithm).update_targets is Algorithm.update_targets
        if isinstance(target, Target) and moves_by_tau and not hasattr(config, "tau"):
            raise UserError(
                f"{name} is a Target, so the Config of {config.algorithm} needs its rate, such as "
                "tau: PerRun[float] = 0.01"
            )
    algorithm.optimizer = Optimizer(algorithm)
    return algorithm


def call(
    algorithm: Algorithm,
    function: Callable[..., Any],
    phase: Phase,
    precision: str,
    key: Tensor,
    step: Tensor,
    *args: Any,
) -> Any:
    """Return `function(algorithm, *args)`, with random numbers from the stream `key`."""
    for module in algorithm.train(phase == "update").modules():
        if isinstance(module, Target):
            module.train(phase != "evaluate")
    operators = _Operators(key, precision == "bfloat16" and phase in ("prepare", "update"))
    earlier, algorithm.step = algorithm.step, step
    try:
        with _plain_kernels(), torch.set_grad_enabled(phase == "update"), SpelledOut(), operators:
            return tree_map(Tensor.detach, function(algorithm, *args))
    finally:
        algorithm.logged, algorithm.step = {}, earlier
        vars(algorithm).pop("td_errors", None)


class _Operators(Interceptor):
    def __init__(self, key: Tensor, bfloat16: bool) -> None:
        super().__init__()
        self.stream, self.bfloat16 = Stream(key), bfloat16

    def run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op in DRAWS and kwargs.pop("generator", None) is None:
            return DRAWS[op](self.stream, *args, **kwargs)
        # A product with one output or one term gains nothing, and a value keeps its digits.
        if self.bfloat16 and op in PRODUCTS and 1 not in (*args[-1].shape[-2:], args[-2].shape[-2]):
            return op(*(x.to(torch.bfloat16) for x in args), **kwargs).to(args[0].dtype)
        return op(*args, **kwargs)


@contextmanager
def _plain_kernels() -> Iterator[None]:
    """Turn off fused attention, which vmap lacks, and the checks that read a distribution."""
    with ExitStack() as undo, sdpa_kernel(SDPBackend.MATH):
        undo.callback(Distribution.set_default_validate_args, vars(Distribution)["_validate_args"])
        undo.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        Distribution.set_default_validate_args(False)
        torch.backends.mha.set_fastpath_enabled(False)
        yield
