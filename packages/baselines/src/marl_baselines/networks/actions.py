"""From a network's outputs [N, B, A] to actions, for each kind of action space."""

import math

import torch
from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.functional import gather, gumbel_like, mask_illegal, one_hot
from marl_baselines.networks.distributions import Categorical, Factored
from marl_baselines.spec import EnvSpec

NARROW_ENTROPY = -1.5  # of a number from -1 to 1 that is as good as certain: a deviation of 0.05


class DiscreteActions:
    """One of A actions, as [N, B]. The outputs are logits or Q-values."""

    def __init__(self, spec: EnvSpec) -> None:
        self.n_actions = spec.n_actions
        self.n_outputs = spec.n_actions + spec.n_continuous
        """The outputs that `distribution` takes: A, and a log deviation per continuous number."""

    def mask(self, outputs: Tensor, seen: Observation) -> Tensor:
        """Rule out the illegal actions. The other methods take outputs after this."""
        return mask_illegal(outputs, seen.action_mask)

    def distribution(self, outputs: Tensor) -> Categorical:
        return Categorical(outputs)

    def greedy(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)

    def encode(self, action: Tensor) -> Tensor:
        """Return actions as a critic takes them, [N, B, A]."""
        return one_hot(action, self.n_actions)

    def rsample(self, outputs: Tensor) -> Tensor:
        """Return encoded actions with a gradient: a Gumbel-softmax sample (Jang et al. 2017)."""
        return (outputs + gumbel_like(outputs)).softmax(-1)

    def value(self, q: Tensor, action: Tensor) -> Tensor:
        """Return the Q-values [N, B] of actions."""
        return gather(q, action)

    def uniform(self, seen: Observation) -> Tensor:
        """Draw evenly among the legal actions."""
        return (torch.rand(seen.action_mask.shape) * seen.action_mask).argmax(-1)

    def entropy_range(self, seen: Observation) -> tuple[Tensor | float, Tensor]:
        """Return the entropies [N, B] of a policy that is certain, and of one that is uniform."""
        return 0.0, seen.action_mask.sum(-1).clamp(min=1).log()

    def where(self, condition: Tensor, action: Tensor, otherwise: Tensor) -> Tensor:
        """Pick between actions by a condition of the shape [N or 1, B]."""
        return torch.where(condition, action, otherwise)

    def differ(self, action: Tensor, other: Tensor) -> Tensor:
        return action != other


class VectorActions(DiscreteActions):
    """One-hot choices and then numbers from -1 to 1, as [N, B, A]. A masked number is -1."""

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec)
        self.columns = spec.n_actions - spec.n_continuous  # of the choices
        self.shape = spec.n_choices, self.columns // spec.n_choices if spec.n_choices else 1

    def _split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the choices [..., choices, options], and the numbers."""
        choices = x[..., : self.columns].unflatten(-1, self.shape)
        return choices, x[..., self.columns : self.n_actions]

    def _join(self, choices: Tensor, numbers: Tensor) -> Tensor:
        return torch.cat([choices.flatten(-2), numbers], dim=-1) if self.columns else numbers

    def mask(self, outputs: Tensor, seen: Observation) -> Tensor:
        if outputs.shape[-1] == self.n_actions:
            return super().mask(outputs, seen)
        of_deviations = self._split(seen.action_mask)[1]
        return mask_illegal(outputs, torch.cat([seen.action_mask, of_deviations], dim=-1))

    def distribution(self, outputs: Tensor) -> Categorical:
        return Factored(*self._split(outputs), outputs[..., self.n_actions :])

    def greedy(self, outputs: Tensor) -> Tensor:
        logits, means = self._split(outputs)
        return self._join(one_hot(logits.argmax(-1), self.shape[1]), means.tanh())

    def encode(self, action: Tensor) -> Tensor:
        return action

    def rsample(self, outputs: Tensor) -> Tensor:
        logits, means = self._split(outputs)
        return self._join(super().rsample(logits) if self.columns else logits, means.tanh())

    def value(self, q: Tensor, action: Tensor) -> Tensor:
        """An action's value is the mean of its choices' (Tavakoli et al. 2018)."""
        return (q * action).sum(-1) / self.shape[0]

    def uniform(self, seen: Observation) -> Tensor:
        lots = torch.where(seen.action_mask, 2 * torch.rand(seen.action_mask.shape) - 1, -1.0)
        choices, numbers = self._split(lots)
        return self._join(one_hot(choices.argmax(-1), self.shape[1]), numbers)

    def entropy_range(self, seen: Observation) -> tuple[Tensor | float, Tensor]:
        options, numbers = (legal.sum(-1) for legal in self._split(seen.action_mask))
        return NARROW_ENTROPY * numbers, options.clamp(min=1).log().sum(-1) + math.log(2) * numbers

    def where(self, condition: Tensor, action: Tensor, otherwise: Tensor) -> Tensor:
        return torch.where(condition[..., None], action, otherwise)

    def differ(self, action: Tensor, other: Tensor) -> Tensor:
        return (action != other).any(-1)


def actions_of(spec: EnvSpec) -> DiscreteActions:
    return (DiscreteActions if spec.discrete else VectorActions)(spec)
