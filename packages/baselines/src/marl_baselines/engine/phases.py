"""What the loops ask of one run's algorithm. Each function here is mapped over a stack."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.algorithms.off_policy import OffPolicy
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation
from marl_baselines.errors import UserError

Logged = dict[str, Tensor]


def _checked(algorithm: Algorithm, seen: Observation, chosen: Any) -> tuple[Tensor, Tensor]:
    """Return the action, and the hidden state, which an inactive agent loses."""
    action, hidden_state = chosen if isinstance(chosen, tuple) else (chosen, seen.hidden_state)
    spec, name = algorithm.spec, algorithm.config.algorithm
    shape = seen.active.shape if spec.discrete else seen.action_mask.shape
    if getattr(action, "shape", None) != shape or action.is_floating_point() == spec.discrete:
        kind = "integers [N, E]" if spec.discrete else "floats [N, E, A]"
        got = f"{action.dtype} {list(action.shape)}" if isinstance(action, Tensor) else action
        raise UserError(f"an action of {name} must be {kind}, here {list(shape)}, got {got}")
    if hidden_state.shape != seen.hidden_state.shape:
        raise UserError(
            f"the hidden state of {name} must be [N, E, hidden_size], here "
            f"{list(seen.hidden_state.shape)}, got {list(hidden_state.shape)}"
        )
    action = action.long() if spec.discrete else action
    return action, hidden_state * seen.active[..., None] if spec.masked else hidden_state


def act(algorithm: Algorithm, seen: Observation) -> tuple[Tensor, Tensor]:
    action, hidden_state = _checked(algorithm, seen, algorithm.act(seen))
    if isinstance(algorithm, OffPolicy):
        is_warming_up = algorithm.step < algorithm.config.warmup_steps
        action = torch.where(is_warming_up, algorithm.actions.uniform(seen), action)
    return action, hidden_state


@cache
def act_in(mode: str) -> Callable[[Algorithm, Observation], tuple[Tensor, Tensor]]:
    return lambda algorithm, seen: _checked(algorithm, seen, algorithm.modes()[mode](seen))


def _logged(algorithm: Algorithm) -> Logged:
    return {name: x.mean() if x.dim() else x for name, x in algorithm.logged.items()}


def learn(algorithm: OffPolicy, steps: Batch) -> tuple[Logged, Tensor | None]:
    """Update from sequences [N, T, B]. With PER, also return each one's mean absolute TD error."""
    algorithm.learn(steps)
    if not algorithm.config.prioritised:
        return _logged(algorithm), None
    if algorithm.td_errors is None:
        raise UserError(f"prioritised needs {algorithm.config.algorithm} to set self.td_errors")
    counts = steps.weight[:, : algorithm.sequence] > 0
    errors = torch.where(counts, algorithm.td_errors.abs().view(-1, *counts.shape[1:]), 0.0)
    return _logged(algorithm), errors.sum((0, 1)) / counts.sum((0, 1)).clamp(min=1)


def prepare(algorithm: OnPolicy, rollout: Batch) -> tuple[Logged, Batch]:
    rollout = algorithm.assign_rewards(rollout)
    extras = algorithm.prepare(rollout)
    for name, tensor in extras.items():
        if tensor.shape[1:3] != rollout.active.shape[1:]:
            raise UserError(
                f"prepare must give [N or 1, T, E, ...], got {list(tensor.shape)} for {name}"
            )
    return _logged(algorithm), rollout.replace(extras=rollout.extras | extras)


def update(algorithm: Algorithm, batch: Batch) -> Logged:
    algorithm.update(batch)
    algorithm.update_targets()
    return _logged(algorithm)
