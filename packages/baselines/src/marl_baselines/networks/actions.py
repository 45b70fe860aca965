"""From a network's outputs [N, B, A] to actions, for each kind of action space."""

import torch
from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.functional import gumbel_like, one_hot


class DiscreteActions:
    """One of A actions, as [N, B]. The outputs are logits or Q-values."""

    def __init__(self, n_actions: int) -> None:
        self.n_actions = n_actions

    def greedy(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)

    def encode(self, action: Tensor) -> Tensor:
        """Return actions as a critic takes them, [N, B, A]."""
        return one_hot(action, self.n_actions)

    def rsample(self, outputs: Tensor) -> Tensor:
        """Return encoded actions with a gradient: a Gumbel-softmax sample (Jang et al. 2017)."""
        return (outputs + gumbel_like(outputs)).softmax(-1)

    def uniform(self, seen: Observation) -> Tensor:
        """Draw evenly among the legal actions."""
        return (torch.rand(seen.action_mask.shape) * seen.action_mask).argmax(-1)

    def where(self, condition: Tensor, action: Tensor, otherwise: Tensor) -> Tensor:
        """Pick between actions by a condition of the shape [N or 1, B]."""
        return torch.where(condition, action, otherwise)


class ContinuousActions(DiscreteActions):
    """A numbers from -1 to 1, as [N, B, A]: the tanh of the outputs. A masked number is -1."""

    def greedy(self, outputs: Tensor) -> Tensor:
        return outputs.tanh()

    def encode(self, action: Tensor) -> Tensor:
        return action

    def rsample(self, outputs: Tensor) -> Tensor:
        return outputs.tanh()

    def uniform(self, seen: Observation) -> Tensor:
        return torch.where(seen.action_mask, 2 * torch.rand(seen.action_mask.shape) - 1, -1.0)

    def where(self, condition: Tensor, action: Tensor, otherwise: Tensor) -> Tensor:
        return torch.where(condition[..., None], action, otherwise)


def actions_of(continuous: bool, n_actions: int) -> DiscreteActions:
    return (ContinuousActions if continuous else DiscreteActions)(n_actions)
