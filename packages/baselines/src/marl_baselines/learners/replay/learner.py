"""What the learners with a replay do alike."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor

from marl_baselines.config.replay import ReplayConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.mixture import Mixture
from marl_baselines.learners.needs import (
    ACTIVATION_COPIES,
    EVALUATION_COPIES,
    Needs,
    Part,
    floats_of,
)
from marl_baselines.learners.networks import DeepLearner
from marl_baselines.learners.replay.collector import ReplayCollector
from marl_baselines.learners.replay.memory import most_rows, row_bytes
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.batch import Batch, Window, bootstrapped, or_teammates
from marl_baselines.nn.network import Network, W
from marl_baselines.nn.rng import RunRng

WINDOW_COPIES = 6  # of a step's observations, from the replay to a transition


class Learned(NamedTuple):
    metrics: Tensor  # [R, `update_metrics`]
    errors: Tensor  # [R, N or 1, B]: of the values, by which transitions may be prioritised


class ReplayLearner(DeepLearner, ABC):
    strategy: Mixture
    update_metrics: tuple[str, ...] = ("critic_loss", "actor_loss", "mean_q")
    sequence = 1  # transitions in a row that an update takes from each place in the replay

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.lookahead = self.networks.config.lookahead
        self.gamma, self.tau = stack.option("gamma"), stack.option("tau")
        self._targets: list[tuple[Any, Any]] = []

    @classmethod
    def parts(cls, config: Any, team: Team) -> list[Part]:
        """By default, each agent has an actor and a centralised critic."""
        joint = team.agents * (team.obs_size + team.actions)
        widths = team.obs_size + joint, *config.hidden, team.actions
        return [Part("hidden", 2 * team.agents, widths, team.agents)]

    @classmethod
    def needs(cls, config: ReplayConfig, task: Task, team: Team) -> Needs:
        if config.order and sorted(config.order) != list(range(team.agents)):
            raise UserError(
                f"order must name each of the agents 0 to {team.agents - 1} once, got "
                f"{' '.join(map(str, config.order))}"
            )
        samples = {x: getattr(config, x) * ACTIVATION_COPIES for x in ("batch_size", "envs")}
        samples["eval_episodes"] = config.eval_episodes * EVALUATION_COPIES
        floats = floats_of(cls.parts(config, team), samples)
        floats["lookahead"] = (
            (config.lookahead - 1)
            * config.batch_size
            * WINDOW_COPIES
            * (team.agents * team.obs_size)
        )
        rows = min(config.replay_size, most_rows(config.last_step, config.envs))
        index = config.replay_size * 4 * config.prioritised + config.replay_size // config.envs * 8
        return Needs(
            memory={x: 4 * count for x, count in floats.items()}
            | {"replay_size": rows * row_bytes(team) + index},
            activations=team.agents * config.batch_size * max(config.hidden),
            updates=config.steps // config.update_interval,
            warmup_steps=config.warmup_steps,
        )

    @abstractmethod
    def act(self, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        """Choose exploring actions [R, N, E] for `obs` [R, N, E, D]."""

    @abstractmethod
    def update(self, window: Window, step: Tensor) -> Learned:
        """Take one step of learning, after `step` [] steps of play."""

    def forget(self, ended: Tensor) -> None:
        """Hear in which environments [R, E] an episode begins."""
        self.strategy.forget(ended)

    def transitions(self, window: Window) -> Batch:
        if self.has_one_reward:  # the episode goes on for an agent while its team plays
            over = window.steps.terminated.all(1, keepdim=True)
            window = window._replace(steps=window.steps._replace(terminated=over))
        return window.transitions(self.lookahead, self.gamma)

    def td_target(self, batch: Batch, next_q: Tensor) -> Tensor:
        """Return the n-step target for the values `next_q` [R, N or 1, B] of `batch.next_obs`."""
        if self.has_one_reward and self.stack.team.masked and next_q.shape[1] > 1:
            next_q = or_teammates(next_q, self.actions.present(batch.next_obs)[..., 0] > 0)
        return bootstrapped(batch, next_q, self.gamma)

    def target(self, name: str, network: Network[W]) -> W:
        """Return a copy of the networks, which `move_targets` draws after them."""
        target = network.copy()
        self.networks.keep(f"target_{name}", target.weights)
        self._targets.append((target, network.mlp))
        return target

    def move_targets(self) -> None:
        for target, online in self._targets:
            target.weights.lerp_(online.weights, self.tau)

    def collector(self) -> ReplayCollector:
        return ReplayCollector(self)
