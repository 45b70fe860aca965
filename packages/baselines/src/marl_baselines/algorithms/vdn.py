"""Value decomposition networks (Sunehag et al. 2018): Q_tot(o, a) = sum_i Q_i(o_i, a_i)."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from marl_baselines.algorithms.iql import Iql
from marl_baselines.batch import Batch
from marl_baselines.errors import UserError


class Vdn(Iql):
    """VDN (Sunehag et al. 2018): the team's value is the sum of the agents' Q-values."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Iql.Config):
        takes_turns = False

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.reward == "own":
                raise UserError(
                    f"{self.algorithm} learns one value for the whole team, so reward must be "
                    "team; iql, ippo and mappo can learn from each agent's own"
                )

        def fitted(self, one_team: bool) -> Self:
            return super().fitted(one_team=True)

    def loss(self, batch: Batch) -> Tensor:
        """The squared TD error of the sum, to which an agent that has left adds nothing."""
        q, next_q = self.q_values(batch)
        q_tot, next_q_tot = (q * batch.active).sum(0), (next_q * batch.next.active).sum(0)  # [B]
        return self.td_loss(batch, q_tot, self.td_target(batch, next_q_tot))
