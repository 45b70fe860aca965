"""torch's functions whose own kernels cannot be recorded or mapped, in plain operators."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class SpelledOut(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return FUNCTIONS.get(func, func)(*args, **kwargs or {})


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """torch's reads the values, to check their range."""
    count = int(tensor.max()) + 1 if num_classes < 0 else num_classes
    return (tensor[..., None] == torch.arange(count, device=tensor.device)).long()


def batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """torch's changes the running statistics without declaring it."""
    x, mean, var = x.movedim(1, -1), running_mean, running_var
    if training or mean is None or var is None:
        var, mean = torch.var_mean(x.flatten(0, -2), dim=0, correction=0)
    if training and running_mean is not None and running_var is not None:
        count = x.numel() // x.shape[-1]
        running_mean.add_(momentum * (mean.detach() - running_mean))
        running_var.add_(momentum * (var.detach() * count / max(1, count - 1) - running_var))
    x = (x - mean) * (var + eps).rsqrt() * (1 if weight is None else weight)
    return (x if bias is None else x + bias).movedim(-1, 1)


def gru_cell(x: Tensor, h: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Any, b_hh: Any) -> Tensor:
    """vmap has no rule for torch's."""
    sizes = [2 * h.shape[-1], h.shape[-1]]
    x_gates, x_new = functional.linear(x, w_ih, b_ih).split(sizes, dim=-1)
    h_gates, h_new = functional.linear(h, w_hh, b_hh).split(sizes, dim=-1)
    reset, update = (x_gates + h_gates).sigmoid().chunk(2, dim=-1)
    new: Tensor = (2 * (x_new + reset * h_new)).sigmoid() * 2 - 1  # tanh, in half its time on a CPU
    return new + update * (h - new)  # type: ignore[no-any-return]


FUNCTIONS: dict[Any, Any] = {
    functional.one_hot: one_hot,
    functional.batch_norm: batch_norm,
    torch.gru_cell: gru_cell,
}
