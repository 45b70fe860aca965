"""What a strategy is, and what a learner gives it. No learner asks which strategy it holds."""

from collections.abc import Callable, Mapping
from typing import Protocol

from torch import Tensor

from marl_baselines.config.replay import ReplayConfig
from marl_baselines.envs.team import Team
from marl_baselines.nn.batch import Batch
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.network import Network
from marl_baselines.nn.rng import RunRng

Policy = Callable[[Mlp, Tensor, RunRng], Tensor]  # actor, obs [R, N, E, D] -> actions [R, N, E]


class Objective(Protocol):
    """The loss by which a learner trains its actors, on one batch."""

    @property
    def batch(self) -> Batch: ...

    def loss(self, logits: Tensor, rng: RunRng, first_agent: int = 0) -> Tensor:
        """Judge the logits [R, n, B, A] of n agents in a row by their critics; return [R, n]."""

    def of(self, runs: slice) -> "Objective": ...


class Setup(Protocol):
    """What a strategy is built from."""

    @property
    def team(self) -> Team: ...

    @property
    def config(self) -> ReplayConfig:
        """The options that all runs share because they set a shape."""

    def option(self, name: str) -> Tensor:
        """Return each run's value of an option, as [R, 1, 1]."""

    def network(self, name: str, agents: int, inputs: int) -> Network[Mlp]:
        """Return new networks like the actors, saved with the policy.

        Their `inputs` start with an observation, and they give logits, of legal actions only.
        """

    def keep(self, name: str, tensor: Tensor) -> Tensor:
        """Return the tensor on the learner's device, and save it in every checkpoint."""

    def of(self, runs: slice) -> "Setup": ...


class Exploration(Protocol):
    """A way to gather experience. Subclass `Greedy` and override what differs.

    Methods may be compiled and replayed as a CUDA graph: keep shapes fixed, never branch on a
    tensor, draw only from `rng`, and change state only in place.
    """

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        """Choose joint actions [R, N, E] for `obs` [R, N, E, D], after `step` [] steps.

        Continuous ones are [R, N, E, A], from -1 to 1.
        """

    def forget(self, ended: Tensor) -> None:
        """Hear in which environments [R, E] the next `act` begins an episode."""

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        """Return the noise on the actor's hidden layers while it is trained on `obs`."""

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """Train the strategy's own networks. Called once per update."""

    def modes(self) -> Mapping[str, Policy]:
        """Return the ways to evaluate, by name."""


Strategy = Callable[[Setup], Exploration]
