"""What the learners from rollouts do alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.agents import Act, Remembering
from marl_baselines.learners.needs import ACTIVATION_COPIES, Needs, Part, floats_of
from marl_baselines.learners.networks import DeepLearner
from marl_baselines.learners.rollouts.collector import RolloutCollector
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.nn.actions import sampled
from marl_baselines.nn.layers import Shape
from marl_baselines.nn.rng import RunRng

SLOWER_TO_REPAY = 10  # than with a replay: these take longer to compile, and gain less by it


class RolloutLearner(DeepLearner, ABC):
    centred, anonymous = False, True
    update_metrics: tuple[str, ...]
    memory_size: int  # M. Memory starts as zeros
    passes = 0  # calls of `improve` after each `update`

    @abstractmethod
    def act(self, obs: Tensor, memory: Tensor, rng: RunRng, step: Tensor) -> tuple[Tensor, Tensor]:
        """Map `obs` [R, N, E, D] and `memory` [R, N, E, M] to exploring actions and new memory."""

    @abstractmethod
    def update(self, rollout: Rollout) -> Tensor:
        """Learn, and return `update_metrics` [R, metrics]."""

    def improve(self) -> Tensor:
        """Learn more from the latest rollout, and return the metrics in place of `update`."""
        raise NotImplementedError

    def collector(self) -> RolloutCollector:
        return RolloutCollector(self)

    def mode(self, name: str, act: Act, alone: bool = False) -> Mode:
        remembering = Remembering(act, self.memory_size, self.actions.present)
        return Mode(name, slice(0, len(self.stack.runs)), remembering, remembering.reset, alone)


class PolicyLearner(RolloutLearner, ABC):
    """One that explores by sampling from its own softmax."""

    @abstractmethod
    def logits(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return those of the legal actions [R, N, E, A], and the new memory."""

    def sample(self, obs: Tensor, memory: Tensor, rng: RunRng) -> tuple[Tensor, Tensor]:
        logits, memory = self.logits(obs, memory)
        return sampled(logits, rng), memory

    def greedy(self, obs: Tensor, memory: Tensor, rng: RunRng) -> tuple[Tensor, Tensor]:
        logits, memory = self.logits(obs, memory)
        return logits.argmax(-1), memory

    def act(self, obs: Tensor, memory: Tensor, rng: RunRng, step: Tensor) -> tuple[Tensor, Tensor]:
        return self.sample(obs, memory, rng)

    def modes(self) -> list[Mode]:
        alone = not self.memory_size
        return [self.mode("sampled", self.sample, alone), self.mode("greedy", self.greedy, alone)]


def rollout_needs(config: RolloutConfig, task: Task, team: Team, parts: Sequence[Part]) -> Needs:
    if config.training_options:
        trained = replace(task, options={**task.options, **config.training_options}).codec().team
        if any(getattr(trained, x) != getattr(team, x) for x in ("agents", "obs_size", "actions")):
            raise UserError("training_options must not change the agents, observations or actions")
    rollout = config.envs * config.rollout
    samples = {
        "envs": rollout * ACTIVATION_COPIES,
        "eval_episodes": config.eval_episodes * ACTIVATION_COPIES,
    }
    return Needs(
        memory={option: 4 * count for option, count in floats_of(parts, samples).items()},
        activations=team.agents * rollout * max(config.hidden),
        updates=config.steps // rollout // SLOWER_TO_REPAY,
    )


def parts_of(shapes: Mapping[str, Shape], team: Team, copies: int = 1) -> list[Part]:
    """Each agent also holds its observation, and a number for each agent that it may hear."""
    layers = [(shape.inputs, shape.outputs) for shape in shapes.values()]
    return [
        Part("hidden", copies, x, team.agents) for x in [*layers, [team.obs_size + team.agents]]
    ]
