"""Strategies that perturb the actions of another. On the command line, that is `outer+inner`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from marl_baselines.batch import Batch, Observation
from marl_baselines.exploration.greedy import Actor, Greedy, Mode
from marl_baselines.spec import EnvSpec

if TYPE_CHECKING:
    from marl_baselines.algorithms.off_policy import OffPolicy


class Layer(Greedy):
    """A strategy that leaves all but `perturb` to the strategy under it, `inner`."""

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        self.inner = Greedy(spec, config)

    def perturb(self, action: Tensor, seen: Observation, step: Tensor) -> Tensor:
        return action

    def act(self, actor: Actor, seen: Observation, step: Tensor) -> Tensor:
        return self.perturb(self.inner.act(actor, seen, step), seen, step)

    def dropout_masks(self, seen: Observation) -> Sequence[Tensor]:
        return self.inner.dropout_masks(seen)

    def update(self, algorithm: "OffPolicy", batch: Batch) -> None:
        self.inner.update(algorithm, batch)

    def modes(self) -> dict[str, Mode]:
        return self.inner.modes()
