"""A stack of networks that learns: Adam, with the gradient's norm capped per network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import torch
from torch import Tensor

from marl_baselines.nn.layers import Layers
from marl_baselines.nn.mlp import Mlp

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba 2015

W = TypeVar("W", Mlp, Layers)


class Network(Generic[W]):
    """Weights and their optimiser. All state changes in place, so a CUDA graph can replay it."""

    def __init__(
        self, mlp: W, rate: Tensor, max_grad_norm: Tensor, products: torch.dtype | None = None
    ) -> None:
        self.mlp: W = mlp  # at full precision, for acting
        self.fast: W = replace(mlp, products=products)  # the same weights, for updates
        self.rate, self.max_grad_norm = rate, max_grad_norm  # [R, 1, 1]
        self.share = torch.ones_like(rate)  # of that rate, which annealing has left
        self.mean = torch.zeros_like(mlp.weights)
        self.square = torch.zeros_like(mlp.weights)
        self.decay = mlp.weights.new_ones(2)  # both betas, to the power of the steps taken
        self._betas = mlp.weights.new_tensor([BETA1, BETA2])

    def copy(self) -> W:
        """Return the networks as they are now, to serve as targets."""
        return replace(self.fast, weights=self.mlp.weights.clone())

    def tensors(self) -> dict[str, Tensor]:
        moments = {"mean": self.mean, "square": self.square, "decay": self.decay}
        return {"weights": self.mlp.weights, **moments}

    def minimise(self, loss: Callable[[W], Tensor]) -> Tensor:
        """Take one step down `loss`, which gives each network's own loss [R, N]; return that."""
        grad, losses = gradient(loss, self.fast)
        grad = clip_norm(grad, self.max_grad_norm)
        self.mean.lerp_(grad, 1 - BETA1)
        self.square.lerp_(grad.square(), 1 - BETA2)
        self.decay.mul_(self._betas)
        mean, square = self.mean / (1 - self.decay[0]), self.square / (1 - self.decay[1])
        self.mlp.weights.sub_(self.share * self.rate * mean / (square.sqrt() + EPSILON))
        return losses


def gradient(loss: Callable[[W], Tensor], mlp: W) -> tuple[Tensor, Tensor]:
    """Return the gradient [R, N, P] of the networks' losses, and those losses [R, N]."""

    def total(weights: Tensor) -> tuple[Tensor, Tensor]:
        losses = loss(replace(mlp, weights=weights))
        return losses.sum(), losses  # a mean would make a run's gradient depend on R

    if not torch.compiler.is_compiling():  # the same, at half the cost per operation
        weights = mlp.weights.detach().requires_grad_()
        with torch.enable_grad():
            summed, losses = total(weights)
        return torch.autograd.grad(summed, weights)[0], losses.detach()
    grad, losses = torch.func.grad(total, has_aux=True)(mlp.weights)
    return grad, losses


def clip_norm(grad: Tensor, limit: Tensor) -> Tensor:
    """Scale each network's gradient [R, N, P] down to a norm of `limit`."""
    norm = grad.square().sum(-1, keepdim=True).sqrt()
    return grad * (limit / (norm + 1e-6)).clamp(max=1.0)
