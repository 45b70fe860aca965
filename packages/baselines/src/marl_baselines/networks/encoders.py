"""Encoders, which turn one agent's observation into features. `--network` chooses the class."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from marl_baselines.batch import Observation, flatten_obs, leaves
from marl_baselines.config.neural import NETWORKS, NeuralConfig
from marl_baselines.errors import UserError, cause_of
from marl_baselines.networks.per_agent import ALL, PerAgent
from marl_baselines.plugins import find
from marl_baselines.spec import EnvSpec

TRIAL_BATCH = 3
NARROW = 8  # the width of an image that is shrunk no further


class Flatten(nn.Module):
    """The encoder of `mlp`: it only flattens, and the algorithm's `hidden` layers do the rest."""

    def __init__(self, observation_space: spaces.Space[Any]) -> None:
        super().__init__()

    def forward(self, obs: Any) -> Tensor:
        return flatten_obs(obs, 1)


class Cnn(nn.Sequential):
    """3x3 convolutions over an image, whose channels are the shorter of its first and last axes.

    A layer has a stride of 2 while the image is wider than 8. By default there are enough layers to
    shrink it to that, and at least two.
    """

    def __init__(self, observation_space: spaces.Space[Any], channels: Sequence[int] = ()) -> None:
        if len(shape := observation_space.shape or ()) not in (2, 3):
            raise UserError(f"it needs a Box with two or three axes, got {observation_space}")
        self.channels_last = len(shape) == 3 and shape[-1] < shape[0]
        *sides, inputs = shape if self.channels_last else (*shape[-2:], math.prod(shape[:-2]))
        width, layers = max(sides), list[nn.Module]()
        halvings = math.ceil(math.log2(width / NARROW))
        for outputs in channels or (16, 16, *[32] * (halvings - 2)):
            stride = 2 if width > NARROW else 1
            layers += [nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU()]
            nn.init.kaiming_uniform_(layers[-2].weight)  # type: ignore[arg-type]
            nn.init.zeros_(layers[-2].bias)  # type: ignore[arg-type]
            inputs, width = outputs, -(-width // stride)
        super().__init__(*layers, nn.Flatten())

    def forward(self, obs: Tensor) -> Any:
        obs = obs[:, None] if obs.dim() == 3 else obs
        return super().forward(obs.movedim(-1, 1) if self.channels_last else obs)  # type: ignore[no-untyped-call]


class Auto(nn.Module):
    """An encoder for each part of an observation: `Cnn` for an image, and `Flatten` for others."""

    def __init__(self, observation_space: spaces.Space[Any], channels: Sequence[int] = ()) -> None:
        super().__init__()
        self.parts = nn.ModuleList(
            Cnn(part, channels) if part.is_bounded() else Flatten(part)
            for part in _boxes(observation_space)
        )

    def forward(self, obs: Any) -> Tensor:
        features = [encoder(x) for encoder, x in zip(self.parts, leaves(obs), strict=True)]
        return features[0] if len(features) == 1 else torch.cat(features, dim=-1)


def _boxes(space: Any) -> list[spaces.Box]:
    if isinstance(space, spaces.Box):
        return [space]
    parts = space.values() if isinstance(space, spaces.Dict) else space
    return [box for part in parts for box in _boxes(part)]


class Encoder(nn.Module):
    """The module that `config.network` names, for all agents: it gives [N, B, `size`].

    There are `copies` of it, by default one that all agents share. Where actions can be illegal,
    the action mask and the `active` flag follow the features, unless `flags` is off.
    """

    def __init__(
        self,
        spec: EnvSpec,
        config: NeuralConfig,
        copies: int | Sequence[int] = 1,
        flags: bool = True,
    ) -> None:
        super().__init__()
        self.flags = flags and spec.masked
        kind = find("network", config.network, NETWORKS)
        # A config from elsewhere must not call just anything.
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise UserError(f"the network {config.network} must be a subclass of torch.nn.Module")

        def make() -> nn.Module:
            try:
                module = kind(spec.observation_space, **config.network_options)
                self.size = _features_of(module, spec) + self.flags * (spec.n_actions + 1)
            except Exception as error:  # whatever the user's class raises
                raise UserError(
                    f"cannot use the network {config.network} on {spec.name}: {cause_of(error)}"
                ) from error
            return module

        self.size = 0
        self.network = PerAgent(make, copies)

    def forward(self, seen: Observation, agents: slice = ALL) -> Tensor:
        features: Tensor = self.network(seen.obs, batch_dims=seen.active.dim() - 1, agents=agents)
        if not self.flags:
            return features
        return torch.cat([features, seen.action_mask, seen.active[..., None]], dim=-1)


def _features_of(module: Any, spec: EnvSpec) -> int:
    """Call an encoder once, which also gives lazy modules their shapes."""
    with torch.no_grad():
        features = module.eval()(_zeros(spec.observation_space))
    if not isinstance(features, Tensor) or features.shape[:-1] != (TRIAL_BATCH,):
        got = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise UserError(f"it must return [B, features], and for B = {TRIAL_BATCH} returns {got}")
    return features.shape[-1]


def _zeros(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _zeros(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_zeros, space))
    return torch.zeros(TRIAL_BATCH, *space.shape)
