"""Many small networks as one tensor, so that one batched product runs a layer of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor

from marl_baselines.nn.backend import in_memory
from marl_baselines.nn.layers import split_layers
from marl_baselines.nn.rng import RunRng

ILLEGAL = -1e9  # a logit that never wins, and leaves no NaN where every action has it

WIDEST_COPIED = 128  # shared inputs that cost less to copy for each network than a product does
Masks = Sequence[Tensor]  # for each hidden layer, [R, N, B, H] factors on its output


@dataclass(frozen=True, eq=False)
class Mlp:
    """R x N ReLU networks of one shape, which share nothing."""

    sizes: tuple[int, ...]  # inputs, hidden widths, outputs
    weights: Tensor  # [R, N, P]: each layer's [out, in] matrix, then its bias
    products: torch.dtype | None = None  # type of the matrix products, if not that of the weights
    legal_from: int | None = None  # where the inputs hold a flag per output; 0 rules that one out
    normed: bool = False  # whether hidden layers are standardised before their ReLU

    @classmethod
    def initial(cls, sizes: tuple[int, ...], agents: int, rng: RunRng) -> "Mlp":
        """Draw weights as `torch.nn.Linear` does: uniform within 1 / sqrt(inputs)."""
        layers = [
            (2 * rng.uniform((agents, (inputs + 1) * outputs)) - 1) * inputs**-0.5
            for inputs, outputs in pairwise(sizes)
        ]
        return cls(sizes, torch.cat(layers, dim=-1))

    def __getitem__(self, index: slice | tuple[slice, slice]) -> "Mlp":
        """Return the networks of some runs, or of some runs and agents."""
        return replace(self, weights=self.weights[index])

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Return views of each layer's matrix [R, N, out, in] and bias [R, N, out]."""
        return split_layers(self.weights, list(zip(self.sizes[1:], self.sizes[:-1], strict=True)))

    def with_inputs_scaled(self, centre: Tensor, factor: Tensor) -> "Mlp":
        """Return the networks that take (inputs - centre) * factor, which saves a pass."""
        (matrix, bias), *_ = self.layers()
        scaled, rest = matrix * factor, self.weights[..., (self.sizes[0] + 1) * self.sizes[1] :]
        first = scaled.flatten(-2), bias - (scaled * centre).sum(-1)
        return replace(self, weights=torch.cat([*first, rest], dim=-1))

    def __call__(
        self, inputs: Tensor, masks: Masks | None = None, shared: Tensor | None = None
    ) -> Tensor:
        """Map [R, N or 1, B, in] to [R, N, B, out]. Any `shared` inputs [R, 1, B, S] go first."""
        # The batch is innermost in memory, which vectorises narrow layers and softmaxes.
        x = inputs.mT  # [R, N, in, B]
        *hidden, last = [(matrix, bias[..., None]) for matrix, bias in self.layers()]
        if shared is not None and shared.shape[-1] <= WIDEST_COPIED:
            x = torch.cat([shared.mT.expand(-1, x.shape[1], -1, -1), x], dim=-2)
        elif shared is not None:
            of_shared, of_own = hidden[0][0].tensor_split([shared.shape[-1]], dim=-1)
            hidden[0] = of_own, self._linear(of_shared, hidden[0][1], shared.mT)
        for layer, (matrix, bias) in enumerate(hidden):
            x = (self._standardised if self.normed else self._linear)(matrix, bias, x).relu()
            if masks is not None:
                x = x * masks[layer].mT
        outputs = self._linear(*last, x)
        if self.legal_from is not None:
            legal = inputs.mT[:, :, self.legal_from : self.legal_from + self.sizes[-1]]
            outputs = torch.where(legal > 0, outputs, ILLEGAL)
        return outputs.mT

    def _standardised(self, matrix: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        """Add layer normalisation (Ba et al. 2016), with no gain or bias of its own."""
        # Centred weights give centred outputs, and are far fewer.
        centred = matrix - matrix.mean(-2, keepdim=True), bias - bias.mean(-2, keepdim=True)
        x = self._linear(*centred, x)
        return x * in_memory((x.square().mean(-2, keepdim=True) + 1e-5).rsqrt())

    def _linear(self, matrix: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        if matrix.shape[-2] == 1:  # faster than a product, and a critic's value keeps its digits
            return (matrix.mT * x).sum(-2, keepdim=True) + bias
        dtype = self.products or matrix.dtype
        matrix, x = matrix.to(dtype), x.to(dtype)
        if x.shape[1] < matrix.shape[1]:  # as one wide layer, or `@` would copy the input for each
            return torch.unflatten(matrix.flatten(1, 2) @ x[:, 0], 1, matrix.shape[1:3]) + bias
        return matrix @ x + bias


def dropout_masks(
    hidden: Sequence[int], agents: int, batch: int, rate: Tensor, rng: RunRng
) -> Masks:
    """Draw masks that drop each unit with chance `rate` [R, 1, 1] and keep the mean as it is."""
    rate = rate[..., None]
    draws = [rng.uniform((agents, width, batch)) for width in hidden]
    return [in_memory(torch.where(draw < rate, 0.0, 1 / (1 - rate))).mT for draw in draws]


def one_hot(actions: Tensor, count: int) -> Tensor:
    """Map [..., B] indices to [..., B, count] floats, without reading them back from a GPU."""
    return (actions[..., None, :] == torch.arange(count, device=actions.device)[:, None]).float().mT
