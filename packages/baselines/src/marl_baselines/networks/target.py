"""Target networks."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from marl_baselines.errors import UserError


class Target(nn.Module):
    """A frozen copy of a network. After each update, the algorithm moves it towards the network.

    The copy stays in evaluation mode, and is no part of a saved policy.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.module = deepcopy(network).requires_grad_(False).eval()
        self._source = (network,)  # in a tuple, so as not to be a submodule

    @property
    def source(self) -> nn.Module:
        return self._source[0]

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        return self

    def __getattr__(self, name: str) -> Any:
        """Give the copy's other methods and attributes too."""
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or name == "module":
                raise
        found = getattr(self.module, name)
        return partial(self._frozen, found) if callable(found) else found

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._frozen(self.module, *args, **kwargs)

    def _frozen(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self.training:
            raise UserError("a Target serves updates only, since saved policies leave it out")
        with torch.no_grad():
            return function(*args, **kwargs)

    @torch.no_grad()
    def update(self, tau: Tensor | float) -> None:
        """Close the fraction `tau` of the gap to the network (Polyak averaging)."""
        online = self.source.state_dict(keep_vars=True)
        for name, target in self.module.state_dict(keep_vars=True).items():
            if target.is_floating_point():
                target.lerp_(online[name], tau)
