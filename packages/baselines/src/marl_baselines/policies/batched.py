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
    exists = torch.tensor(codec.exists.tolist())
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
    """Map actions to their spaces' values: [B, N], or [B, N, ...] choices and then numbers."""
    layout = codec.layout

    def padded(name: str, size: int) -> Tensor:
        return torch.tensor([(getattr(x, name) + [0] * size)[:size] for x in codec.actions])

    starts = padded("starts", layout.choices).long()
    if layout.discrete:
        return action + starts[:, 0]
    choices, numbers = action.tensor_split([layout.actions - layout.numbers], dim=-1)
    low, high = (padded(name, layout.numbers).float() for name in ("low", "high"))
    numbers = ((high + low) / 2 + (high - low) / 2 * numbers).clamp(low, high)
    if not layout.choices:
        return numbers
    options = choices.unflatten(-1, (layout.choices, codec.width)).argmax(-1) + starts
    return torch.cat([options, numbers], dim=-1) if layout.numbers else options
