"""Bringing observations and rewards to the range in which networks learn best."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor, nn

from marl_baselines.config.neural import NeuralConfig
from marl_baselines.envs.flatten import Flattener
from marl_baselines.envs.layout import Layout

WIDEST_BOUNDS = 1e6  # wider ones, such as the largest float, mean that there are none
FARTHEST_SEEN = 5.0  # from 0, of a standardised number: rare values stay distinct, and bounded
FARTHEST_UNSEEN = 10.0
SMALLEST_IMAGE = 16  # pixels a side

Keep = Callable[[str, Tensor], Tensor]  # saves a tensor in checkpoints
ALL = slice(None)


class Scaling(nn.Module):
    """Maps each observed number x to (x - centre) * factor. Both are [R, 1, N or 1, D]."""

    centre: Tensor
    factor: Tensor

    def __init__(self, centre: Tensor, factor: Tensor, centred: bool = True) -> None:
        super().__init__()
        self.centred = centred
        self.register_buffer("centre", centre)
        self.register_buffer("factor", factor)

    def forward(self, obs: Tensor, runs: slice = ALL) -> Tensor:
        """Scale `obs` [R, N, ..., D]."""
        index = (runs, 0, ALL, *[None] * (obs.dim() - 3))
        return (obs - self.centre[index] if self.centred else obs) * self.factor[index]

    def observe(self, obs: Tensor) -> None:
        """Take in observations [R, B, N, D] from training."""


def by_bounds(bounds: NDArray[np.float64], runs: int, centred: bool = True) -> Scaling:
    """Map each number with known bounds onto -1 to 1, and leave the others as they are.

    If not `centred`, only shrink them into that range, so that 0 stays 0.
    """
    low, high = torch.tensor(bounds, dtype=torch.float32)  # [N, D]
    known = (high > low) & (high - low <= WIDEST_BOUNDS)
    if not centred:
        high = torch.maximum(high, -low)
        low = -high
    centre, factor = (low + high) / 2, 2 / (high - low)
    centre, factor = torch.where(known, centre, 0.0), torch.where(known, factor, 1.0)
    return Scaling(centre.repeat(runs, 1, 1, 1), factor.repeat(runs, 1, 1, 1), centred)


def is_image(space: Any) -> bool:
    """An image is a bounded `Box` with two long axes, and with channels unless it is of bytes."""
    if not (isinstance(space, spaces.Box) and space.is_bounded()):
        return False
    has_sides = len(space.shape) in (2, 3) and sorted(space.shape)[-2] >= SMALLEST_IMAGE
    return has_sides and (len(space.shape) == 3 or bool((space.high == 255).all()))


def scaling_for(config: NeuralConfig, layout: Layout, runs: int, keep: Keep) -> Scaling:
    shape = 1 if layout.crowd else layout.agents, layout.obs_size
    bounds = layout.bounds if config.scale_obs else None
    bounds = np.zeros((2, *shape)) if bounds is None else bounds
    if not config.scale_obs or config.scale_by == "bounds":
        return by_bounds(bounds, runs, config.module.centre_obs)
    images = []
    if layout.observation_space is not None and config.network != "mlp":
        parts = Flattener("", layout.observation_space).parts
        images = [part.columns for part in parts if is_image(part.space)]
    signs = [layout.declared["channel"]] if "channel" in layout.declared else []
    legal, pooled = layout.legal if layout.masked else None, config.module.anonymous or layout.crowd
    return Standardising((runs, 1, *shape), keep, legal, signs, pooled, images)


def state_scaling_for(config: NeuralConfig, layout: Layout, runs: int, keep: Keep) -> Scaling:
    shape = runs, 1, 1, layout.state
    if not (config.scale_obs and layout.state):
        return Scaling(torch.zeros(shape), torch.ones(shape))
    return Standardising(shape, lambda name, x: keep(f"state.{name}", x), None, [], pooled=True)


class Standardising(Scaling):
    """Standardises each number by its mean and deviation over all of a run's training so far.

    `raw` lists columns to leave alone. `legal` is where observations have their action masks, after
    the features; an agent with no legal action is absent, and is all zeros. With `pooled`, the
    agents share their statistics, so that one network can tell them apart by what they see. So do
    the pixels of each of the `images`, since a convolution needs one scale for all.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        keep: Keep,
        legal: slice | None,
        raw: list[int],
        pooled: bool,
        images: Sequence[slice] = (),
    ) -> None:
        super().__init__(
            keep("obs.centre", torch.zeros(shape)), keep("obs.factor", torch.ones(shape))
        )
        self.images = images
        self.legal, self.axes = legal, (1, 2) if pooled else (1,)
        starts = {"count": 0, "mean": 0, "squares": 0, "low": np.inf, "high": -np.inf}
        self.count, self.mean, self.squares, self.low, self.high = (
            keep(f"obs.{name}", torch.full(shape, start, dtype=torch.float64))
            for name, start in starts.items()
        )
        self.is_scaled = torch.ones(shape[-1], dtype=torch.bool, device=self.centre.device)
        self.is_scaled[raw] = False
        if legal is not None:
            self.is_scaled[legal.start :] = False

    def _present(self, obs: Tensor) -> Tensor:
        if self.legal is None:
            return torch.ones_like(obs[..., :1], dtype=torch.bool)
        return obs[..., self.legal].sum(-1, keepdim=True) > 0

    def forward(self, obs: Tensor, runs: slice = ALL) -> Tensor:
        scaled = super().forward(obs, runs).clamp(-FARTHEST_UNSEEN, FARTHEST_UNSEEN)
        return scaled if self.legal is None else scaled * self._present(obs)

    def observe(self, obs: Tensor) -> None:
        """Merge the batch's moments into the run's (Chan et al. 1979)."""
        present, axes = self._present(obs), self.axes
        change = torch.where(present, obs - self.centre, 0.0)  # small, so float32 sums it well
        added = present.sum(axes, keepdim=True)
        shift = change.sum(axes, keepdim=True) / added.clamp(min=1)
        squares = ((change - shift) * present).square().sum(axes, keepdim=True)
        gap, fraction = (
            self.centre.double() + shift - self.mean,
            added / (self.count + added).clamp(min=1),
        )
        self.squares.add_(squares + gap.square() * self.count * fraction)
        self.mean.add_(gap * fraction)
        self.count.add_(added)
        self.low.copy_(self.low.minimum(obs.where(present, torch.inf).amin(axes, keepdim=True)))
        self.high.copy_(self.high.maximum(obs.where(present, -torch.inf).amax(axes, keepdim=True)))
        mean, low, high = (x.clone() for x in (self.mean, self.low, self.high))
        variance = self.squares / self.count.clamp(min=1)
        for image in self.images:
            of_means, grey = torch.var_mean(self.mean[..., image], -1, correction=0, keepdim=True)
            variance[..., image] = variance[..., image].mean(-1, keepdim=True) + of_means
            mean[..., image] = grey
            low[..., image] = self.low[..., image].amin(-1, keepdim=True)
            high[..., image] = self.high[..., image].amax(-1, keepdim=True)
        reach = torch.maximum(high - mean, mean - low) / FARTHEST_SEEN
        spread = variance.sqrt().maximum(reach).clamp(min=1e-30)
        self.centre.copy_(mean * self.is_scaled)
        self.factor.copy_(torch.where(self.is_scaled & (high > low), 1 / spread, 1.0))


class RewardScale:
    """The unit in which a run learns: the root mean square of its rewards so far, but for zeros.

    Learning rates, temperatures and penalties then mean the same whatever an environment pays.
    """

    def __init__(self, sums: Tensor | None) -> None:
        self.sums = sums  # [R, 2]: the rewards' count and squares. None leaves them unscaled

    def observe(self, reward: Tensor) -> None:
        """Take in rewards [R, ...] from training."""
        if self.sums is not None:
            paid = reward.flatten(1).double()
            self.sums.add_(torch.stack([(paid != 0).double().sum(1), paid.square().sum(1)], dim=1))

    def times(self, values: Tensor, power: Tensor | int) -> Tensor:
        """Multiply `values` [R, ...] by the unit to a power: -1 scales, and 1 undoes that."""
        if self.sums is None:
            return values
        count, squares = self.sums.unbind(1)
        unit = torch.where(count > 0, squares / count, 1.0).sqrt().float()
        return values * unit.view(-1, *[1] * (values.dim() - 1)) ** power
