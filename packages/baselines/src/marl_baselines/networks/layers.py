"""Feed-forward layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def linear(inputs: int, outputs: int, std: float | None = None) -> nn.Linear:
    """Return a layer with no bias at first, and uniform weights of `std`, or 1 / sqrt(inputs)."""
    layer, bound = nn.Linear(inputs, outputs), 3**0.5 * (inputs**-0.5 if std is None else std)
    nn.init.uniform_(layer.weight, -bound, bound)
    nn.init.zeros_(layer.bias)
    return layer


class MLP(nn.Module):
    """ReLU layers of the given `sizes`, from the inputs to the outputs.

    With `layer_norm`, each hidden layer is standardised (Ba et al. 2016), with no gain or bias.
    The last layer's initial weights are multiplied by `output_gain`.
    """

    def __init__(
        self, sizes: Sequence[int], layer_norm: bool = False, output_gain: float = 1.0
    ) -> None:
        super().__init__()
        self.layer_norm = layer_norm
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        with torch.no_grad():
            for parameter in self.layers[-1].parameters():
                parameter.mul_(output_gain)

    def forward(self, x: Tensor, *dropout_masks: Tensor) -> Tensor:
        """Map [..., inputs] to [..., outputs]. Each dropout mask multiplies one hidden layer."""
        *hidden, last = self.layers
        for depth, layer in enumerate(hidden):
            x = layer(x)
            x = (nn.functional.layer_norm(x, x.shape[-1:]) if self.layer_norm else x).relu()
            if dropout_masks:
                x = x * dropout_masks[depth]
        return last(x)  # type: ignore[no-any-return]
