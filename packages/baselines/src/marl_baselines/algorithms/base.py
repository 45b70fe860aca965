"""What every neural algorithm is: an `nn.Module` with options, a way to act, and losses."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from marl_baselines.algorithms.optimizer import Optimizer
from marl_baselines.batch import Batch, Observation
from marl_baselines.config import ALGORITHM_PATHS
from marl_baselines.config.base import adopt_config, extended
from marl_baselines.config.neural import AnnealedConfig, NeuralConfig
from marl_baselines.errors import UserError
from marl_baselines.functional import linear_schedule, td_target
from marl_baselines.networks import Target
from marl_baselines.networks.actions import actions_of
from marl_baselines.plugins import name_of
from marl_baselines.spec import EnvSpec

# It gives the joint action [N, E], or that and the next hidden state [N, E, H].
Act = Callable[[Observation], Tensor | tuple[Tensor, Tensor]]


class Algorithm(nn.Module):
    """One run of an algorithm. Subclass `OffPolicy` or `OnPolicy`, which say what it learns from.

    The fields of `Config` are its options. In `self.config`, those marked `PerRun` are tensors
    with no axes, so that runs which differ in them can train as one stack.
    """

    Config: ClassVar[Any] = NeuralConfig
    communicates: bool = False
    """Whether an agent's action depends on what the others observe."""
    anonymous: ClassVar[bool] = False
    """Whether one network serves all agents unnamed, which then share observation statistics."""
    centre_obs: ClassVar[bool] = True
    """Whether scaling by bounds centres observations. If not, it only shrinks them: 0 stays 0."""
    hidden_size: int = 0
    """The width H of the hidden state that `act` returns beside the action."""
    step: Tensor = torch.tensor(0)
    """The environment steps that the run has made."""
    optimizer: Optimizer

    def __init_subclass__(cls) -> None:
        """Give each subclass a `Config` of its own, which names it."""
        adopt_config(cls)
        if not issubclass(cls.Config, NeuralConfig):
            parent = cls.__mro__[1].__name__
            raise UserError(f"{cls.__name__}.Config must subclass {parent}.Config")
        if "Config" not in vars(cls):
            cls.Config = extended(cls.Config, name=f"{cls.__qualname__}.Config")
            cls.Config.__module__ = cls.__module__
        cls.Config.algorithm, cls.Config.module = name_of(cls, ALGORITHM_PATHS), cls
        cls.Config.__doc__ = cls.__doc__ or cls.__name__

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__()
        self.spec, self.config = spec, config
        self.actions = actions_of(spec)
        self.logged: dict[str, Tensor] = {}

    def act(self, seen: Observation) -> Tensor | tuple[Tensor, Tensor]:
        """Choose the joint action in training."""
        raise UserError(f"{self.config.algorithm} must define act(self, seen)")

    def modes(self) -> dict[str, Act]:
        """Return the ways to evaluate, by name. Reports show the first."""
        return {"sampled": self.act}

    def loss(self, batch: Batch) -> Tensor:
        """Return the loss of all networks together."""
        raise UserError(f"{self.config.algorithm} must define loss(self, batch), or update")

    def update(self, batch: Batch) -> None:
        """Take one gradient step on `loss`. Override this to train networks in turn."""
        loss = self.loss(batch)
        self.minimize(loss)
        if not self.logged.keys() & {"loss", "critic_loss", "actor_loss"}:
            self.log(loss=loss)

    def minimize(
        self, loss: Tensor, *networks: nn.Module | nn.Parameter, lr: Tensor | float | None = None
    ) -> None:
        """Take one step of Adam down `loss`, with each network's gradient norm clipped.

        `networks` are attributes of the algorithm, by default all that the loss depends on.
        `lr` is by default `config.lr`, and is annealed like it.
        """
        rate = (self.config.lr if lr is None else lr) * self.annealing
        self.optimizer.step(loss, networks, rate, self.config.max_grad_norm)

    @property
    def annealing(self) -> Tensor | float:
        """The fraction of the learning rates that is left at this step."""
        if not isinstance(config := self.config, AnnealedConfig):
            return 1.0
        return linear_schedule(1.0, config.anneal, self.step, config.anneal_steps)

    def log(self, **metrics: Tensor) -> None:
        """Record the mean of each tensor. `metrics.csv` averages it between evaluations."""
        self.logged |= {name: torch.as_tensor(x).detach().float() for name, x in metrics.items()}

    def update_targets(self) -> None:
        """Move every `Target` by `config.tau`. This follows each update."""
        for module in self.modules():
            if isinstance(module, Target):
                module.update(self.config.tau)

    @property
    def has_one_reward(self) -> bool:
        """Whether all agents learn from one reward, which then counts for those that have left."""
        return self.spec.shared_reward or getattr(self.config, "reward", "own") == "team"

    def assign_rewards(self, steps: Batch) -> Batch:
        """Give each agent the reward that it learns from, for as long as that reward goes on."""
        if getattr(self.config, "reward", "own") == "team":
            steps = steps.replace(reward=steps.team_reward.expand_as(steps.reward))
        if self.has_one_reward and self.spec.masked:
            steps = steps.replace(terminated=steps.terminated.all(0).expand_as(steps.terminated))
        return steps

    def bootstrap(self, batch: Batch, next_value: Tensor) -> Tensor:
        """Return the agents' values of `batch.next`, mended for those that have left their team.

        Such an agent observes nothing by which to value the team's later rewards, so it gets the
        mean of its teammates' values.
        """
        if not (self.has_one_reward and self.spec.masked):
            return next_value
        active = batch.next.active
        mean = torch.where(active, next_value, 0.0).sum(0) / active.sum(0).clamp(min=1)
        return torch.where(active, next_value, mean)

    def td_target(self, batch: Batch, next_value: Tensor) -> Tensor:
        """Return the n-step target for each agent's `next_value` [N, B], or the team's [B]."""
        if next_value.dim() == batch.reward.dim():
            next_value = self.bootstrap(batch, next_value)
            return td_target(batch.reward, next_value, batch.terminated, batch.discount)
        over = batch.terminated.all(0)
        return td_target(batch.team_reward[0], next_value, over, batch.discount[0])
