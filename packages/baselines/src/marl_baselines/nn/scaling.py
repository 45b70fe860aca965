"""Bringing observations and returns to the range in which networks learn best."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

WIDEST_BOUNDS = 1e6  # wider ones, such as the largest float, mean that there are none
RECENT = 0.01  # the weight of the latest rollout in a running mean
LEAST_SPREAD = 0.01  # of returns, which are all alike until the first reward


class Scaling:
    """Maps each number with known bounds onto -1 to 1, and leaves the others as they are.

    If not `centred`, it only shrinks them into that range, so that 0 stays 0.
    """

    def __init__(
        self, bounds: NDArray[np.float64], device: torch.device, centred: bool = True
    ) -> None:
        low, high = torch.tensor(bounds, dtype=torch.float32, device=device)  # [N, D]
        known = (high > low) & (high - low <= WIDEST_BOUNDS)
        if not centred:
            high = torch.maximum(high, -low)
            low = -high
        self.centre = torch.where(known, (low + high) / 2, 0.0)
        self.factor = torch.where(known, 2 / (high - low), 1.0)

    def __call__(self, obs: Tensor) -> Tensor:
        """Scale `obs` [..., N, D]."""
        return (obs - self.centre) * self.factor


class RunningScale:
    """Standardises each run's returns by their recent mean and spread (Yu et al. 2022)."""

    def __init__(self, moments: Tensor) -> None:
        self.moments = moments  # [R, 3]: running means of 1, the returns and their squares

    def add(self, mean: Tensor, mean_square: Tensor) -> None:
        self.moments.lerp_(torch.cat([torch.ones_like(mean), mean, mean_square], dim=1), RECENT)

    def _mean_and_spread(self) -> tuple[Tensor, Tensor]:
        weight, total, squares = self.moments[..., None, None].unbind(1)  # [R, 1, 1]
        mean, mean_square = total / weight.clamp(min=RECENT), squares / weight.clamp(min=RECENT)
        return mean, (mean_square - mean.square()).clamp(min=LEAST_SPREAD**2).sqrt()

    def __call__(self, returns: Tensor) -> Tensor:
        mean, spread = self._mean_and_spread()
        return (returns - mean) / spread

    def undone(self, standardised: Tensor) -> Tensor:
        mean, spread = self._mean_and_spread()
        return standardised * spread + mean
