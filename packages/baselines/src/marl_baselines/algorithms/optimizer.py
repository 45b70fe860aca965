"""Adam (Kingma and Ba 2015), with all its state in tensors, so that it can be stacked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from marl_baselines.errors import UserError
from marl_baselines.exploration.greedy import Greedy
from marl_baselines.networks import PerAgent

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """The moments of one network, [copies, parameters]. Each agent's copy is clipped by itself."""

    def __init__(self, parameters: list[Tensor], copies: int) -> None:
        self.parameters, self.sizes = parameters, [x.numel() // copies for x in parameters]
        self.mean = torch.zeros(copies, sum(self.sizes))
        self.square = torch.zeros_like(self.mean)
        self.decay = torch.ones(2)  # both betas, to the power of the steps taken

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], lr: Tensor | float, max_norm: Tensor | float) -> None:
        grad = torch.cat([x.reshape(len(self.mean), -1) for x in grads], dim=1)
        norm = torch.linalg.vector_norm(grad, dim=1, keepdim=True)
        grad = grad * (max_norm / (norm + 1e-6)).clamp(max=1.0)
        self.mean.lerp_(grad, 1 - BETA1)
        self.square.lerp_(grad * grad, 1 - BETA2)
        first, second = 1 - self.decay.mul_(torch.tensor([BETA1, BETA2]))
        change = self.mean * (lr / first) / ((self.square / second).sqrt() + EPSILON)
        for parameter, part in zip(self.parameters, change.split(self.sizes, dim=1), strict=True):
            parameter.sub_(part.view_as(parameter))


class Optimizer:
    """An `Adam` for each network of an algorithm, by the network's name.

    Parameters that several networks share have an `Adam` of their own.
    """

    def __init__(self, algorithm: nn.Module) -> None:
        owners: dict[Tensor, list[str]] = defaultdict(list)
        for name, network in _networks(algorithm):
            for parameter in _trained(network):
                owners[parameter].append(name)
        groups: dict[str, list[Tensor]] = defaultdict(list)
        for parameter, names in owners.items():
            groups["+".join(names)].append(parameter)
        stacked = [x for x in algorithm.modules() if isinstance(x, PerAgent)]
        copies: dict[Tensor, int] = {
            parameter: x.copies for x in stacked[::-1] for parameter in x.parameters()
        }
        self.adams = {}
        for name, parameters in groups.items():
            counts = {copies.get(parameter, 1) for parameter in parameters}
            self.adams[name] = Adam(parameters, counts.pop() if len(counts) == 1 else 1)

    def step(
        self,
        loss: Tensor,
        networks: Sequence[nn.Module | nn.Parameter],
        lr: Tensor | float,
        max_norm: Tensor | float,
    ) -> None:
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
            raise UserError(
                "a loss must be one number with a gradient, such as batch.mean(errors.square()), "
                f"got {list(loss.shape) if isinstance(loss, Tensor) else loss!r}"
            )
        chosen = {parameter for network in networks for parameter in _trained(network)}
        adams = [x for x in self.adams.values() if not networks or chosen >= set(x.parameters)]
        parameters = [parameter for adam in adams for parameter in adam.parameters]
        if not parameters or chosen - set(parameters):
            raise UserError("minimize takes whole networks that are attributes of the algorithm")
        grads = dict(
            zip(parameters, torch.autograd.grad(loss, parameters, allow_unused=True), strict=True)
        )
        for adam in adams:
            own = [(grads[x], x) for x in adam.parameters]
            if any(grad is not None for grad, _ in own):
                adam.step([torch.zeros_like(x) if g is None else g for g, x in own], lr, max_norm)


def _networks(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module | Tensor]]:
    yield from ((prefix + name, x) for name, x in module.named_parameters(recurse=False))
    for name, child in module.named_children():
        if isinstance(child, Greedy | nn.ModuleList | nn.ModuleDict):
            yield from _networks(child, f"{prefix}{name}.")
        else:
            yield prefix + name, child


def _trained(network: nn.Module | Tensor) -> list[Tensor]:
    parameters = [network] if isinstance(network, Tensor) else network.parameters()
    return [parameter for parameter in parameters if parameter.requires_grad]
