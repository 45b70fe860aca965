"""From the rows that environments give and buffers hold, to what an algorithm sees."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from marl_baselines.batch import Batch, Observation
from marl_baselines.engine.scaling import ALL, Scaling, is_image
from marl_baselines.envs.layout import WAITING, Layout
from marl_baselines.envs.task import Task
from marl_baselines.spec import EnvSpec


def spec_of(task: Task, layout: Layout) -> EnvSpec:
    declared, space = layout.declared, layout.observation_space
    extras = [name for name in ("position", "channel") if name in declared]
    return EnvSpec(
        name=task.name,
        n_agents=layout.agents,
        observation_space=_floats((layout.features,)) if space is None else _as_floats(space),
        n_actions=layout.actions,
        n_choices=layout.choices,
        n_continuous=layout.numbers,
        masked=layout.masked,
        shared_reward=layout.has_one_reward,
        teams=layout.teams,
        groups=layout.groups,
        turns=layout.turns,
        env_state_size=layout.state,
        extras=(*extras, *["target"] * bool(declared.get("targets") and task.is_native())),
        crowd=layout.crowd,
        stateless=layout.is_stateless or bool(declared.get("observes_mean_action")),
    )


def _floats(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def _as_floats(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _as_floats(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_as_floats, space))
    if is_image(space):
        return spaces.Box(-1, 1, space.shape, np.float32)
    keeps_shape = isinstance(space, spaces.Box | spaces.MultiBinary) and space.shape
    return _floats(space.shape if keeps_shape else (spaces.flatdim(space),))


def _unflattened(space: Any, features: Tensor) -> Any:
    if isinstance(space, spaces.Box):
        return features.unflatten(-1, space.shape) if len(space.shape) > 1 else features
    inner = list(space.values() if isinstance(space, spaces.Dict) else space)
    parts = map(_unflattened, inner, features.split(list(map(spaces.flatdim, inner)), dim=-1))
    return dict(zip(space, parts, strict=True)) if isinstance(space, spaces.Dict) else tuple(parts)


class Observer:
    def __init__(
        self, spec: EnvSpec, layout: Layout, scaling: Scaling, state_scaling: Scaling
    ) -> None:
        self.spec, self.layout = spec, layout
        self.scaling, self.state_scaling = scaling, state_scaling

    def observe(self, rows: Tensor) -> None:
        """Take in rows [R, B, N, W] from training."""
        self.scaling.observe(self.without_state(rows))
        if self.layout.state:
            self.state_scaling.observe(self._state(rows.transpose(1, 2)).transpose(1, 2))

    def without_state(self, rows: Tensor) -> Tensor:
        return rows[..., : self.layout.obs_size] if self.layout.state else rows

    def _state(self, rows: Tensor) -> Tensor:
        """Map [R, N, ..., W] to [R, 1, ..., S], or with turns to [R, N, ..., S]."""
        parts = rows[..., self.layout.obs_size :]
        if self.layout.turns:
            return parts
        return parts.movedim(1, -2).flatten(-2)[:, None, ..., : self.layout.state]

    def observation(
        self, rows: Tensor, first: Tensor, hidden_state: Tensor, runs: slice = ALL
    ) -> Observation:
        """Take `rows` [R, N, ..., D or W] as `Layout` describes them. `first` broadcasts over N."""
        layout, shape, extras = self.layout, rows.shape[:-1], {}
        if rows.shape[-1] > layout.obs_size:
            extras["state"], rows = self.state_scaling(self._state(rows)), self.without_state(rows)
        if layout.turns:
            extras["turn"] = rows[..., -1] != WAITING
        if layout.masked:
            action_mask, active = rows[..., layout.legal] > 0, rows[..., -1] > 0
        else:
            active = rows.new_ones((), dtype=torch.bool).expand(shape)
            action_mask = active[..., None].expand(*shape, layout.actions)
        if "position" in layout.declared:
            extras["position"] = torch.stack(
                [rows[..., x] for x in layout.declared["position"]], -1
            )
        if "channel" in layout.declared:
            extras["channel"] = rows[..., layout.declared["channel"]] > 0
        features = self.scaling(rows, runs)[..., : self.spec.obs_size]
        return Observation(
            obs=_unflattened(self.spec.observation_space, features),
            action_mask=action_mask,
            active=active,
            first=first.expand(shape),
            hidden_state=hidden_state,
            extras=extras,
        )

    def batch(
        self,
        seen: Observation,  # [R, N, ...], like the next four
        next_rows: Tensor,
        next_hidden_state: Tensor,
        action: Tensor,
        reward: Tensor,
        terminated: Tensor,  # [R, N or 1, ...], like the next two
        truncated: Tensor,
        weight: Tensor,
        gamma: Tensor,  # [R, ...]
    ) -> Batch:
        """Complete transitions, and tell from their rows which agents' own episodes have ended."""
        layout, shape = self.layout, seen.active.shape
        team_reward = reward[:, :1] if layout.shared_reward else reward.sum(1, keepdim=True)
        discount = gamma.view(-1, *[1] * (len(shape) - 1)).expand_as(team_reward)
        if layout.masked:
            before, flag, state = next_rows.tensor_split([layout.obs_size - 1, layout.obs_size], -1)
            has_future = next_rows[..., layout.legal].sum(-1) > 0
            terminated = terminated | ~has_future
            truncated = ~terminated & (truncated | (flag[..., 0] == 0))
            if layout.turns:  # a step within a wait changes nothing, and the last counts for all
                goes_on = ~terminated & (flag[..., 0] == WAITING)
                weight, discount = weight * ~goes_on, torch.where(goes_on, 1.0, discount)
                team_reward = reward
            # A truncated agent is valued as one that could act on, as networks know no other.
            flag = flag.clamp(min=1) * has_future[..., None]
            next_rows = torch.cat([before, flag, state], dim=-1)
            weight = weight * seen.active
        return Batch(
            **vars(seen),
            action=action,
            reward=reward,
            team_reward=team_reward,
            terminated=terminated.expand(shape),
            truncated=truncated.expand(shape),
            discount=discount,
            weight=weight.expand(shape),
            next=self.observation(next_rows, seen.first.new_zeros(()), next_hidden_state),
        )
