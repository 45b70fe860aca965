"""QMIX (Rashid et al. 2018): Q(o, a) = |w2| elu(|W1| (Q_1..Q_N) + b1) + b2.

A hypernetwork gives W1, b1, w2 and b2 from the state, which here is all agents' observations. No
weight is negative, so the agents' own best actions are the team's best.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_baselines.config.deep import Width
from marl_baselines.envs.team import Team
from marl_baselines.learners.needs import Part
from marl_baselines.learners.replay.vdn import Vdn, VdnConfig
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.batch import joined


@dataclass(frozen=True, kw_only=True)
class QmixConfig(VdnConfig):
    """QMIX (Rashid et al. 2018): the team's value rises with each agent's, as the state decides."""

    algorithm, learner = "qmix", f"{__name__}:Qmix"

    mixing: Width = 32
    """The width of the mixing network."""
    hyper: Width = 64
    """The width of the hypernetwork that gives its weights."""


class Qmix(Vdn):
    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        config, agents = stack.config_as(QmixConfig), self.team.agents
        self.sizes = [agents * config.mixing, config.mixing, config.mixing, 1]
        sizes = agents * self.team.obs_size, config.hyper, sum(self.sizes)
        self.trained["hyper"] = self.networks.mlp("hyper", 1, sizes, "lr")
        self.targets["hyper"] = self.target("hyper", self.trained["hyper"])

    @classmethod
    def parts(cls, config: Any, team: Team) -> list[Part]:
        widths = team.agents * team.obs_size, config.hyper, (team.agents + 2) * config.mixing + 1
        return [*super().parts(config, team), Part("hyper", 1, widths, 1)]

    def mixed(self, nets: Mapping[str, Any], q: Tensor, obs: Tensor) -> Tensor:
        state = joined(obs[..., : self.team.obs_size])
        w1, b1, w2, b2 = nets["hyper"](state).mT[:, 0].split(self.sizes, dim=1)  # [R, ..., B]
        w1 = w1.abs().unflatten(1, (self.team.agents, -1))
        q = self.of_those_who_act(q, obs)
        hidden = torch.nn.functional.elu((w1 * q[:, :, None]).sum(1) + b1)
        return (w2.abs() * hidden).sum(1, keepdim=True) + b2  # type: ignore[no-any-return]
