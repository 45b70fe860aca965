"""Boltzmann exploration: a softmax that cools down (Sutton and Barto 2018, section 2.8)."""

from torch import Tensor

from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.protocol import Setup
from marl_baselines.exploration.schedule import Schedule
from marl_baselines.nn.actions import sampled
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.rng import RunRng


class Boltzmann(Greedy):
    """Each agent samples from the softmax of its logits or Q-values, over a temperature."""

    continuous = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.temperature = Schedule(setup.option, "temperature_start", "temperature_end")

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return sampled(actor(obs) / self.temperature(step)[..., None], rng)
