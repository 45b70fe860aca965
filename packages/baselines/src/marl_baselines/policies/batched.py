"""A policy's batches as tensors, by operators that `torch.export` can follow."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from marl_baselines.envs.codec import MASK, Codec
from marl_baselines.errors import UserError


def rows_of(codec: Codec, obs: Any, action_mask: Any, active: Any) -> Tensor:
    """Lay a batch of observations [B, N, ...] out as the rows [B, N, D] that `Layout` describes."""
    layout = codec.layout
    if layout.observation_space is None:
        rows = _checked(obs, layout.agents, (layout.features,))
    else:
        parts = []
        for path, _, space, _ in codec.flatteners[0].parts:
            value = obs
            for key in path:
                value = value[key]
            parts += _flattened(_checked(value, layout.agents, space.shape), space)
        rows = torch.cat(parts, dim=-1)
    if action_mask is None and isinstance(obs, dict):
        action_mask = obs.get(MASK)
    if not layout.masked:
        if action_mask is not None:
            raise UserError("this policy was trained without action masks, and cannot heed one")
        return rows
    exists = torch.tensor([[x < size for x in range(layout.actions)] for size in codec.sizes])
    legal = exists.expand(len(rows), -1, -1) if action_mask is None else exists & (action_mask > 0)
    rows = torch.cat([rows, legal, torch.ones_like(rows[..., :1])], dim=-1)
    return rows if active is None else rows * active[..., None]


def _checked(value: Tensor, agents: int, shape: tuple[int, ...]) -> Tensor:
    if value.shape[1:] != (agents, *shape):
        wanted = ", ".join(map(str, ["B", agents, *shape]))
        raise UserError(f"expected a batch of observations [{wanted}], got {list(value.shape)}")
    return value.reshape(*value.shape[:2], -1).float()


def _flattened(value: Tensor, space: Any) -> list[Tensor]:
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return [value]
    counts = [space.n] if isinstance(space, spaces.Discrete) else space.nvec.ravel()
    each = zip(value.unbind(-1), space.start.ravel().tolist(), counts, strict=True)
    return [(x[..., None] == start + torch.arange(int(n))).float() for x, start, n in each]


def in_env_units(codec: Codec, action: Tensor) -> Tensor:
    """Map actions [B, N] to their spaces' numbers, or [B, N, A] from -1 to 1 onto their bounds."""
    if not codec.layout.continuous:
        return action + torch.tensor([int(space.start) for space in codec.actions])
    ends = [
        [
            [*end.ravel().tolist(), *[0.0] * (codec.layout.actions - end.size)]
            for end in (x.low, x.high)
        ]
        for x in codec.actions
    ]
    low, high = torch.tensor(ends).unbind(1)
    return ((high + low) / 2 + (high - low) / 2 * action).clamp(low, high)
