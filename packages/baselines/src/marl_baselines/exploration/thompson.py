"""MADDPG-TS: Thompson sampling, with dropout as the posterior over actors (thesis, section 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.config.base import PerRun
from marl_baselines.exploration.greedy import Actor, Greedy, Mode
from marl_baselines.spec import EnvSpec

Masks = Sequence[Tensor]  # for each hidden layer, [N, B, width] factors on its units


class Thompson(Greedy):
    """Each agent follows its actor under a dropout mask, which is new each step or each episode."""

    held: Tensor  # [N, E, all hidden units]: the masks of the episodes under way

    @dataclass(frozen=True, kw_only=True)
    class Config:
        dropout: PerRun[Annotated[float, Ge(0), Le(0.95)]] = 0.1
        """The dropout rate on an actor's hidden units, for `thompson` and `autoregressive`."""
        hold_masks: bool = False
        """Keep each dropout mask for a whole episode of training."""
        eval_masks: Annotated[int, Ge(1), Le(1_000)] = 8
        """Dropout masks that the `dropout-mean` mode averages over."""

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        if config.hold_masks:
            held = torch.ones(spec.n_agents, config.envs, sum(config.hidden))
            self.register_buffer("held", held, persistent=False)

    def dropout_masks(self, seen: Observation) -> Masks:
        rate = self.config.dropout
        draws = [torch.rand(*seen.active.shape, width) for width in self.config.hidden]
        return [torch.where(draw < rate, 0.0, 1 / (1 - rate)) for draw in draws]

    def act(self, actor: Actor, seen: Observation, step: Tensor) -> Tensor:
        if not self.config.hold_masks:
            return self.explore(actor, seen)
        fresh = torch.cat(list(self.dropout_masks(seen)), dim=-1)
        self.held.copy_(torch.where(seen.first[..., None], fresh, self.held))
        return self.explore(actor, seen, self.held.split(list(self.config.hidden), dim=-1))

    def explore(self, actor: Actor, seen: Observation, held: Masks = ()) -> Tensor:
        """Return the joint action that explores, under the `held` masks or fresh ones."""
        return self.dropout(actor, seen, held)

    def dropout(self, actor: Actor, seen: Observation, held: Masks = ()) -> Tensor:
        return self.choose(actor(seen, held or self.dropout_masks(seen)))

    def dropout_mean(self, actor: Actor, seen: Observation) -> Tensor:
        count = self.config.eval_masks
        repeated = seen.map(lambda x: x[:, None].expand(-1, count, *x.shape[1:]))
        return self.actions.greedy(actor(repeated, self.dropout_masks(repeated)).mean(1))

    def modes(self) -> dict[str, Mode]:
        return super().modes() | {"dropout": self.dropout, "dropout-mean": self.dropout_mean}
