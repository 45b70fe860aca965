"""Value decomposition networks (Sunehag et al. 2018): Q(o, a) = sum_i Q_i(o_i, a_i)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from marl_baselines.errors import UserError
from marl_baselines.learners.replay.iql import Iql, IqlConfig
from marl_baselines.nn.batch import Batch


@dataclass(frozen=True, kw_only=True)
class VdnConfig(IqlConfig):
    """VDN (Sunehag et al. 2018): the team's value is the sum of the agents' Q-values."""

    algorithm, learner = "vdn", f"{__name__}:Vdn"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reward == "own":
            raise UserError(
                f"{self.algorithm} learns one value for the whole team, so reward must be team; "
                "iql, ippo and mappo can learn from each agent's own"
            )

    def fitted(self, one_team: bool) -> Self:
        return super().fitted(one_team=True)


class Vdn(Iql):
    def mixed(self, nets: Mapping[str, Any], q: Tensor, obs: Tensor) -> Tensor:
        return self.of_those_who_act(q, obs).sum(1, keepdim=True)

    def of_those_who_act(self, q: Tensor, obs: Tensor) -> Tensor:
        """An agent that has left adds nothing."""
        return torch.where(self.actions.present(obs)[..., 0] > 0, q, 0.0)

    def paid(self, steps: Batch) -> Batch:
        """The team is one learner, which goes on while any of its agents does."""
        return steps._replace(
            reward=super().paid(steps).reward[:, :1],
            terminated=steps.terminated.all(1, keepdim=True),
            present=steps.present.amax(1, keepdim=True),
        )
