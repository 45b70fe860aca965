"""Bringing observations to the range in which networks learn best."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

WIDEST_BOUNDS = 1e6  # wider ones, such as the largest float, mean that there are none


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
