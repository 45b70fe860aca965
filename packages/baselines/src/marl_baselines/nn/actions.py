"""From a network's outputs [R, N, B, A] to actions, which are [R, N, B] or [R, N, B, A]."""

import torch
from torch import Tensor

from marl_baselines.nn.mlp import ILLEGAL, one_hot
from marl_baselines.nn.rng import RunRng


def sampled(logits: Tensor, rng: RunRng) -> Tensor:
    """Draw from the softmax."""
    return (logits + rng.gumbel(logits.shape[1:])).argmax(-1)


def taken(values: Tensor, action: Tensor) -> Tensor:
    return values.gather(-1, action[..., None])[..., 0]


def entropy_of(logs: Tensor) -> Tensor:
    """Take log-probabilities [..., A]."""
    return -(logs.exp() * logs).sum(-1)


def mean_square(outputs: Tensor) -> Tensor:
    """The size of the legal outputs. A penalty on it keeps softmax and tanh from saturating."""
    return torch.where(outputs > ILLEGAL, outputs, 0.0).square().mean(-1)


class Choices:
    """One of `size` actions, from logits. `legal` is where observations flag them, if they do."""

    def __init__(self, size: int, legal: slice | None) -> None:
        self.size, self.legal = size, legal

    def present(self, obs: Tensor) -> Tensor:
        """Return [..., 1]: whether each agent acts."""
        if self.legal is None:
            return torch.ones_like(obs[..., :1])
        return obs[..., self.legal.stop, None]

    def legal_only(self, outputs: Tensor, obs: Tensor) -> Tensor:
        if self.legal is None:
            return outputs
        return torch.where(obs[..., self.legal] > 0, outputs, ILLEGAL)

    def best(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)

    def encoded(self, actions: Tensor) -> Tensor:
        """Return actions as a critic takes them, [R, N, B, A]."""
        return one_hot(actions, self.size)

    def relaxed(self, outputs: Tensor, rng: RunRng) -> Tensor:
        """Return encoded actions with a gradient: a Gumbel-softmax sample."""
        return (outputs + rng.gumbel(outputs.shape[1:])).mT.softmax(-2).mT

    def uniform(self, obs: Tensor, rng: RunRng) -> Tensor:
        """Draw an action for each observation [R, N, E, D], evenly among the legal ones."""
        if self.legal is None:
            return rng.integers(self.size, obs.shape[1:3])
        legal = obs[..., self.legal]
        return (rng.uniform(legal.shape[1:]) * legal).argmax(-1)

    def where(self, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
        """Pick by a condition of the shape [R, N or 1, E]."""
        return torch.where(condition, chosen, otherwise)


class Quantities(Choices):
    """`size` numbers from -1 to 1. Those that an agent lacks, or that of an absent one, are -1."""

    def best(self, outputs: Tensor) -> Tensor:
        return outputs.float().tanh()

    def encoded(self, actions: Tensor) -> Tensor:
        return actions

    def relaxed(self, outputs: Tensor, rng: RunRng) -> Tensor:
        return self.best(outputs)

    def uniform(self, obs: Tensor, rng: RunRng) -> Tensor:
        return self.kept(2 * rng.uniform((*obs.shape[1:3], self.size)) - 1, obs)

    def where(self, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
        return torch.where(condition[..., None], chosen, otherwise)

    def kept(self, actions: Tensor, obs: Tensor) -> Tensor:
        """Bring any numbers into range."""
        actions = actions.clamp(-1, 1)
        return actions if self.legal is None else torch.where(obs[..., self.legal] > 0, actions, -1)
