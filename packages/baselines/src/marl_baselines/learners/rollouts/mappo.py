"""MAPPO (Yu et al. 2022): IPPO with one critic, which sees all inputs and values every agent."""

from dataclasses import dataclass

from torch import Tensor

from marl_baselines.learners.rollouts.ippo import Ippo, IppoConfig
from marl_baselines.nn.batch import joined
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.network import Network


@dataclass(frozen=True, kw_only=True)
class MappoConfig(IppoConfig):
    """MAPPO (Yu et al. 2022): PPO, with a critic that sees what all agents see."""

    algorithm, learner = "mappo", f"{__name__}:Mappo"


class Mappo(Ippo):
    def new_critic(self) -> Network[Mlp]:
        agents = self.stack.team.agents
        sizes = agents * self.agents.size, *self.config.hidden, agents
        return self.networks.mlp("critic", 1, sizes, "lr")

    def value(self, critic: Mlp, inputs: Tensor) -> Tensor:
        return critic(joined(inputs))[:, 0].mT
