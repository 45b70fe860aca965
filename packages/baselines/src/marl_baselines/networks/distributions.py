"""A policy's distribution over actions, from outputs in which illegal ones are ruled out."""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import softplus

from marl_baselines.functional import ILLEGAL, entropy, gather, gumbel_like, one_hot, sample

LOG_STD_RANGE = -5.0, 2.0
NEARLY_ONE = 1 - 1e-6  # the inverse of tanh is infinite at 1


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    @cached_property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(-1)

    def sample(self) -> Tensor:
        return sample(self.logits)

    def log_prob(self, action: Tensor) -> Tensor:
        return gather(self.log_probs, action)

    def entropy(self) -> Tensor:
        return entropy(self.log_probs)

    def relaxed(self) -> Tensor:
        """Return [N, B, A] with a gradient, whose mean is that of an encoded sample."""
        return self.log_probs.exp()


class Factored(Categorical):
    """Independent parts: choices, and tanh-squashed Gaussians (Haarnoja et al. 2018)."""

    def __init__(self, logits: Tensor, mean: Tensor, log_std: Tensor) -> None:
        super().__init__(logits)  # [N, B, choices, options]
        self.exists = mean > ILLEGAL
        self.mean, self.log_std = torch.where(self.exists, mean, 0.0), log_std.clamp(*LOG_STD_RANGE)

    def _unsquashed(self) -> Tensor:
        return self.mean + self.log_std.exp() * torch.randn_like(self.mean)

    def _joined(self, choices: Tensor) -> Tensor:
        numbers = torch.where(self.exists, self._unsquashed().tanh(), -1.0)
        return torch.cat([choices.flatten(-2), numbers], dim=-1)

    def sample(self) -> Tensor:
        return self._joined(one_hot(super().sample(), self.logits.shape[-1]))

    def relaxed(self) -> Tensor:
        """Reparameterise the numbers, and the choices by straight-through Gumbel-softmax."""
        soft = (self.logits + gumbel_like(self.logits)).softmax(-1)
        return self._joined(one_hot(soft.argmax(-1), soft.shape[-1]) + soft - soft.detach())

    def log_prob(self, action: Tensor) -> Tensor:
        choices, numbers = action.tensor_split([action.shape[-1] - self.mean.shape[-1]], dim=-1)
        x = numbers.clamp(-NEARLY_ONE, NEARLY_ONE).atanh()
        distance = ((x - self.mean) * (-self.log_std).exp()).square()
        density = -(distance + math.log(2 * math.pi)) / 2 - self.log_std - _log_slope(x)
        chosen = torch.where(choices > 0, self.log_probs.flatten(-2), 0.0)
        return chosen.sum(-1) + torch.where(self.exists, density, 0.0).sum(-1)

    def entropy(self) -> Tensor:
        """What squashing takes off is estimated from one sample. It keeps the means in range."""
        gaussian = self.log_std + math.log(2 * math.pi * math.e) / 2
        numbers = torch.where(self.exists, gaussian + _log_slope(self._unsquashed()), 0.0)
        return super().entropy().sum(-1) + numbers.sum(-1)


def _log_slope(x: Tensor) -> Tensor:
    """Return log(1 - tanh(x)^2), in a form that does not round to log(0)."""
    return 2 * (math.log(2) - x - softplus(-2 * x))
