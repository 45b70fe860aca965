"""Named linear layers on one flat tensor, for networks that are more than a chain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from marl_baselines.nn.rng import RunRng


class Shape(NamedTuple):
    inputs: int
    outputs: int
    spread: float | None = None  # standard deviation at the start; by default 1 / sqrt(inputs)


@dataclass(frozen=True, eq=False)
class Layers:
    shapes: Mapping[str, Shape]
    weights: Tensor  # [R, 1 or N, P]: each layer's [out, in] matrix, then its bias
    products: torch.dtype | None = None

    @classmethod
    def initial(cls, shapes: Mapping[str, Shape], copies: int, rng: RunRng) -> "Layers":
        """Draw uniform weights, and start biases at 0."""
        parts = []
        for inputs, outputs, spread in shapes.values():
            reach = 3**0.5 * (inputs**-0.5 if spread is None else spread)
            matrix = (2 * rng.uniform((copies, inputs * outputs)) - 1) * reach
            parts.append(torch.nn.functional.pad(matrix, (0, outputs)))
        return cls(shapes, torch.cat(parts, dim=-1))

    def __getitem__(self, runs: slice) -> "Layers":
        return replace(self, weights=self.weights[runs])

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        return split_layers(self.weights, [(x.outputs, x.inputs) for x in self.shapes.values()])

    def opened(self) -> "Net":
        """Split the weights once, for many calls."""
        dtype, views = self.products or self.weights.dtype, {}
        for name, (matrix, bias) in zip(self.shapes, self.layers(), strict=True):
            views[name] = matrix.flatten(0, 1).mT.to(dtype), bias.flatten(0, 1)[:, None].to(dtype)
        return Net(views)


@dataclass(frozen=True, eq=False)
class Net:
    views: dict[str, tuple[Tensor, Tensor]]

    def __call__(self, name: str, *inputs: Tensor) -> Tensor:
        """Apply a layer to the inputs [R, N, ..., F] side by side."""
        matrix, bias = self.views[name]
        x = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=-1)
        rows = x.reshape(len(matrix), -1, x.shape[-1]).to(matrix.dtype)
        return torch.baddbmm(bias, rows, matrix).view(*x.shape[:-1], -1).to(x.dtype)

    def stacked(self, name: str, *layers: str) -> "Net":
        """Return layers of one shape as one, for their inputs end to end along R."""
        matrices, biases = zip(*[self.views[layer] for layer in layers], strict=True)
        return Net({name: (torch.cat(matrices), torch.cat(biases))})

    def gru(self, name: str, x: Tensor, h: Tensor) -> Tensor:
        """Step a gated recurrent unit (Cho et al. 2014) with the layers of `gru_shapes`."""
        return self.gru_from(name, self(f"{name} input", x), h)

    def gru_from(self, name: str, gates: Tensor, h: Tensor) -> Tensor:
        """The same, after its input layer, which can take a whole sequence at once."""
        width = h.shape[-1]
        x_gates, x_new = gates.split([2 * width, width], dim=-1)
        h_gates, h_new = self(f"{name} state", h).split([2 * width, width], dim=-1)
        reset, keep = (x_gates + h_gates).sigmoid().chunk(2, dim=-1)
        return tanh(torch.addcmul(x_new, reset, h_new)).lerp(h, keep)


def tanh(x: Tensor) -> Tensor:
    """On a CPU, this takes half the time of `torch.tanh`."""
    return (2 * x).sigmoid() * 2 - 1


def mean_of_others(x: Tensor, counted: Tensor) -> Tensor:
    """Average [R, N, ..., F] over the other agents that count, or give 0 if there is none."""
    x = x * counted
    return (x.sum(1, keepdim=True) - x) / (counted.sum(1, keepdim=True) - counted).clamp(min=1)


def gru_shapes(name: str, inputs: int, width: int) -> dict[str, Shape]:
    spread = (3 * width) ** -0.5  # as in `torch.nn.GRU`
    return {
        f"{name} {x}": Shape(n, 3 * width, spread) for x, n in [("input", inputs), ("state", width)]
    }


def split_layers(weights: Tensor, shapes: list[tuple[int, int]]) -> list[tuple[Tensor, Tensor]]:
    """Return views of each layer's matrix [R, N, out, in] and bias [R, N, out]."""
    lengths = [length for rows, cols in shapes for length in (rows * cols, rows)]
    parts = torch.split(weights, lengths, dim=-1)
    return [
        (parts[2 * at].unflatten(-1, shape), parts[2 * at + 1]) for at, shape in enumerate(shapes)
    ]
