"""torch's random operators, redone on a run's own stream. `nn.Dropout` and the like end up here."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from marl_baselines.engine.rng import RunRng

aten = torch.ops.aten


class Stream:
    """The draws of one run in one call. None depends on the sizes of those before it."""

    def __init__(self, key: Tensor) -> None:
        self.trunk = RunRng(key[None])

    @property
    def rng(self) -> RunRng:
        return RunRng(self.trunk.keys())

    def uniform(self, shape: Any, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
        return self.rng.uniform(shape)[0].to(dtype or torch.get_default_dtype())

    def normal(self, shape: Any, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
        return self.rng.normal(shape)[0].to(dtype or torch.get_default_dtype())

    def integers(
        self, low: int, high: int, shape: Any, dtype: torch.dtype | None = None, **_: Any
    ) -> Tensor:
        return (low + self.rng.integers(high - low, shape)[0]).to(dtype or torch.int64)

    def like(self, draw: Callable[..., Tensor], x: Tensor, dtype: Any = None, **_: Any) -> Tensor:
        return draw(x.shape, dtype or x.dtype)

    def bernoulli(self, x: Tensor, p: Tensor | float = 0.5) -> Tensor:
        return (self.uniform(x.shape) < p).to(x.dtype)

    def multinomial(self, weights: Tensor, count: int, replacement: bool = False) -> Tensor:
        """The largest of weight / E, with E exponential, is a draw (Efraimidis and Spirakis)."""
        if replacement or count == 1:
            weights = weights.unsqueeze(-2).expand(*weights.shape[:-1], count, -1)
        scores = weights / -self.uniform(weights.shape).log()
        return scores.argmax(-1) if replacement or count == 1 else scores.topk(count).indices

    def around(self, mean: Any, std: Any = 1.0, shape: Any = None, **options: Any) -> Tensor:
        shapes = [getattr(x, "shape", ()) for x in (mean, std)]
        noise = self.normal(torch.broadcast_shapes(*shapes) if shape is None else shape, **options)
        return mean + std * noise  # type: ignore[no-any-return]


DRAWS: dict[Any, Callable[..., Tensor]] = {
    aten.rand.default: Stream.uniform,
    aten.randn.default: Stream.normal,
    aten.rand_like.default: lambda s, x, **k: s.like(s.uniform, x, **k),
    aten.randn_like.default: lambda s, x, **k: s.like(s.normal, x, **k),
    aten.randint.default: lambda s, high, shape, **k: s.integers(0, high, shape, **k),
    aten.randint.low: Stream.integers,
    aten.randint_like.default: lambda s, x, high, dtype=None, **_: s.integers(
        0, high, x.shape, dtype or x.dtype
    ),
    aten.randperm.default: lambda s, n, **_: s.uniform((n,)).argsort(stable=True),
    aten.bernoulli.default: lambda s, p: s.bernoulli(p, p),
    aten.bernoulli.p: Stream.bernoulli,
    aten.multinomial.default: Stream.multinomial,
    **{
        getattr(aten.normal, overload): Stream.around
        for overload in ("Tensor_float", "float_Tensor", "Tensor_Tensor", "float_float")
    },
    aten.bernoulli_.float: lambda s, x, p=0.5: x.copy_(s.bernoulli(x, p)),
    aten.bernoulli_.Tensor: lambda s, x, p: x.copy_(s.bernoulli(x, p)),
    aten.uniform_.default: lambda s, x, a=0.0, b=1.0: x.copy_(a + (b - a) * s.uniform(x.shape)),
    aten.normal_.default: lambda s, x, mean=0.0, std=1.0: x.copy_(s.around(mean, std, x.shape)),
    aten.exponential_.default: lambda s, x, rate=1.0: x.copy_(-s.uniform(x.shape).log() / rate),
}
