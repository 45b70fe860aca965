"""A stack of networks that learns: Adam, with the gradient's norm capped per network."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

import torch
from torch import Tensor

from marl_baselines.nn.layers import Layers
from marl_baselines.nn.mlp import Mlp

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba 2015

T = TypeVar("T")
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

        def reported(nets: dict[str, W]) -> tuple[Tensor, Tensor]:
            losses = loss(nets["only"])
            return losses, losses.detach()

        return minimise_together({"only": self}, reported)

    def fit(self, errors: Callable[[W], Tensor], weights: Tensor | float) -> Tensor:
        """Take one step down the weighted mean square of `errors` [R, N, B]; return those."""

        def reported(nets: dict[str, W]) -> tuple[Tensor, Tensor]:
            found = errors(nets["only"])
            return (weights * found.square()).mean(-1), found.detach()

        return minimise_together({"only": self}, reported)

    def step(self, grad: Tensor) -> None:
        grad = clip_norm(grad, self.max_grad_norm)
        self.mean.lerp_(grad, 1 - BETA1)
        self.square.lerp_(grad.square(), 1 - BETA2)
        self.decay.mul_(self._betas)
        mean, square = self.mean / (1 - self.decay[0]), self.square / (1 - self.decay[1])
        self.mlp.weights.sub_(self.share * self.rate * mean / (square.sqrt() + EPSILON))


def minimise_together(
    networks: Mapping[str, Network[Any]], loss: Callable[[dict[str, Any]], tuple[Tensor, T]]
) -> T:
    """Step several networks down one loss. It gives losses [R, ...], and more that is returned."""

    def total(weights: dict[str, Tensor]) -> tuple[Tensor, T]:
        losses, more = loss({x: replace(networks[x].fast, weights=weights[x]) for x in networks})
        return losses.sum(), more  # a mean would make a run's gradient depend on R

    weights = {name: network.mlp.weights for name, network in networks.items()}
    if torch.compiler.is_compiling():
        grads, more = torch.func.grad(total, has_aux=True)(weights)
    else:  # the same, at half the cost per operation
        weights = {name: x.detach().requires_grad_() for name, x in weights.items()}
        with torch.enable_grad():
            summed, more = total(weights)
        grads = dict(zip(weights, torch.autograd.grad(summed, [*weights.values()]), strict=True))
    for name, network in networks.items():
        network.step(grads[name])
    return cast("T", more)


def clip_norm(grad: Tensor, limit: Tensor) -> Tensor:
    """Scale each network's gradient [R, N, P] down to a norm of `limit`."""
    norm: Tensor = torch.ops.marl_baselines.norms(grad)
    return grad * (limit / (norm + 1e-6)).clamp(max=1.0)


def _norms(grad: Tensor) -> Tensor:
    return grad.norm(dim=-1, keepdim=True)  # type: ignore[no-any-return]


# An operator is opaque to the compiler. That of torch 2.13 would fuse this sum with Adam's writes
# on a CPU, and then fail with a KeyError for some shapes.
torch.library.define("marl_baselines::norms", "(Tensor grad) -> Tensor")
torch.library.impl("marl_baselines::norms", "default", _norms)
