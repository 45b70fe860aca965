"""Plain `nn.Module`s, from which algorithms and strategies build their networks."""

from marl_baselines.networks.agents import AgentNetwork, CentralCritic
from marl_baselines.networks.encoders import Encoder
from marl_baselines.networks.layers import MLP, linear
from marl_baselines.networks.per_agent import PerAgent
from marl_baselines.networks.target import Target

__all__ = ["MLP", "AgentNetwork", "CentralCritic", "Encoder", "PerAgent", "Target", "linear"]
