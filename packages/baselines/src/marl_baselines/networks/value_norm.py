"""Value normalisation (Yu et al. 2022)."""

import torch
from torch import Tensor, nn

MOMENTUM = 0.01  # the weight of the latest rollout
LEAST_STD = 0.01  # returns are all alike until the first reward


class ValueNorm(nn.Module):
    """Standardises returns [N, T, E] by their recent moments: one set of those, or one each."""

    moments: Tensor  # [N or 1, 3]: running means of 1, of the returns and of their squares

    def __init__(self, sets: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(sets, 3))

    def update(self, mean: Tensor, mean_square: Tensor) -> None:
        latest = torch.stack([torch.ones_like(mean), mean, mean_square], dim=-1)
        self.moments.lerp_(latest.view(-1, 3), MOMENTUM)

    def _mean_and_std(self) -> tuple[Tensor, Tensor]:
        weight, total, squares = self.moments[..., None, None].unbind(1)
        mean, mean_square = (x / weight.clamp(min=MOMENTUM) for x in (total, squares))
        return mean, (mean_square - mean.square()).clamp(min=LEAST_STD**2).sqrt()

    def normalize(self, returns: Tensor) -> Tensor:
        mean, std = self._mean_and_std()
        return (returns - mean) / std

    def denormalize(self, values: Tensor) -> Tensor:
        mean, std = self._mean_and_std()
        return values * std + mean
