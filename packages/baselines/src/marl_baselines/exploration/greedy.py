"""The strategy that does not explore, which all others build on, and MADDPG's original one."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn

from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import Fraction, PerRun, adopt_config
from marl_baselines.errors import UserError
from marl_baselines.networks.actions import actions_of
from marl_baselines.spec import EnvSpec

if TYPE_CHECKING:
    from marl_baselines.algorithms.off_policy import OffPolicy

# `actor(seen, dropout_masks=())` gives logits or Q-values [N, B, A], of -1e9 for illegal actions.
Actor = Callable[..., Tensor]
Mode = Callable[[Actor, Observation], Tensor]


class Greedy(nn.Module):
    """Each agent follows its actor: by its best action, or by a sample if it is stochastic.

    A strategy subclasses this and overrides what differs. The fields of its `Config` become
    options of the algorithm. Its parameters and buffers are saved, and belong to one run.
    """

    continuous: ClassVar[bool | None] = None  # whether all of an action must be, or none of it

    @dataclass(frozen=True, kw_only=True)
    class Config:
        eval_noise: PerRun[Fraction] = 0.05
        """Fraction of uniform actions in the `noisy` mode."""

    def __init_subclass__(cls) -> None:
        adopt_config(cls)
        methods = [x for x in vars(cls).values() if inspect.isfunction(x)]
        if {"setup", "rng"} & {name for x in methods for name in inspect.signature(x).parameters}:
            raise UserError(
                f"{cls.__name__} takes `setup` or `rng`, as strategies did when their tensors had "
                "an axis for runs. Write one run: __init__(self, spec, config) and "
                "act(self, actor, seen, step), with logits [agents, envs, actions], options from "
                "self.config and noise from torch.rand; see docs/strategies.md"
            )

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__()
        self.spec, self.config = spec, config
        self.actions = actions_of(spec)

    def act(self, actor: Actor, seen: Observation, step: Tensor) -> Tensor:
        """Choose the joint action [N, E] in training. Those that are no index are [N, E, A]."""
        return self.choose(actor(seen))

    def dropout_masks(self, seen: Observation) -> Sequence[Tensor]:
        """Return the noise on each hidden layer of the actor while it is trained on `seen`."""
        return ()

    def update(self, algorithm: "OffPolicy", batch: Batch) -> None:
        """Train the strategy's own networks, after each update of the algorithm."""

    def modes(self) -> dict[str, Mode]:
        """Return the ways to evaluate, by name."""
        modes: dict[str, Mode] = {"greedy": self.greedy, "noisy": self.noisy}
        return modes | {"sampled": self.sampled} if self.config.stochastic else modes

    def choose(self, logits: Tensor) -> Tensor:
        if self.config.stochastic:
            return self.actions.distribution(logits).sample()
        return self.actions.greedy(logits)

    def sampled(self, actor: Actor, seen: Observation) -> Tensor:
        return self.actions.distribution(actor(seen)).sample()

    def greedy(self, actor: Actor, seen: Observation) -> Tensor:
        return self.actions.greedy(actor(seen))

    def noisy(self, actor: Actor, seen: Observation) -> Tensor:
        slips = torch.rand(seen.active.shape) < self.config.eval_noise
        return self.actions.where(slips, self.actions.uniform(seen), self.greedy(actor, seen))


class Gumbel(Greedy):
    """Each agent samples from the softmax of its logits (Lowe et al. 2017; thesis, Algorithm 3)."""

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        if spec.n_continuous and not config.stochastic:
            raise UserError(
                f"gumbel cannot explore the continuous actions of {spec.name}; try epsilon"
            )

    def act(self, actor: Actor, seen: Observation, step: Tensor) -> Tensor:
        return self.sampled(actor, seen)
