"""One Q-network for a whole population (Yang et al. 2017). Identities are part of what agents see.

After each step, Q(o, a) of some of the living moves towards r + gamma max Q(o'), or towards r for
those who died. There is no replay and no target network.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.config.base import (
    Count,
    Envs,
    Episodes,
    EpsilonConfig,
    PerRun,
    Positive,
    Rate,
    Share,
)
from marl_baselines.config.deep import BatchSize, DeepConfig, Widths
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.coins import Coins
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.crowds.collector import OnlineCollector
from marl_baselines.learners.needs import ACTIVATION_COPIES, Needs, crowd_learner
from marl_baselines.learners.networks import DeepLearner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import taken
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.rng import RunRng

CHUNK = 1_024  # agents whose observations, as floats, fit in a core's cache
BYTES_PER_AGENT = 600  # the world's own, and the actions and rewards


@dataclass(frozen=True, kw_only=True)
class SharedDqnConfig(DeepConfig, EpsilonConfig):
    """One Q-network for a whole population (Yang et al. 2017), which learns as it lives."""

    algorithm, learner, strategies = "shared-dqn", f"{__name__}:SharedDqn", ("epsilon",)
    takes_crowds = True

    steps: Count = 3_000
    envs: Envs = 1
    eval_interval: Count = 250
    eval_episodes: Envs = 1
    final_episodes: Episodes = 1
    epsilon_start: PerRun[Share] = 0.1
    hidden: Widths = (32, 32)
    max_grad_norm: PerRun[Positive] = 10.0
    compile: Literal["off"] = "off"
    """Its shapes change with the population, so it is never compiled."""
    precision: Literal["float32"] = "float32"
    """Its time goes into reading observations, so narrower products gain nothing."""
    gamma: PerRun[Share] = 0.99
    """Discount."""
    lr: PerRun[Rate] = 1e-3
    """Adam's rate."""
    reward_scale: PerRun[Positive] = 1.0
    """Rewards are multiplied by this for learning."""
    batch_size: BatchSize = 256
    """Transitions of each step that it learns from."""


class SharedDqn(DeepLearner):
    centred = False  # an empty cell stays 0

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.network = self.networks.network("q", 1, stack.team.obs_size, rate="lr")

    @staticmethod
    def needs(config: SharedDqnConfig, task: Task, team: Team) -> Needs:
        if not team.crowd or team.masked:
            raise UserError(
                f"shared-dqn is for crowds, as in PredatorPrey-v0, and {task.name} is none"
            )
        if (fitting := crowd_learner(team)) != config.algorithm:
            raise UserError(f"{task.name} has no state to see; use {fitting}")
        world = team.agents * (BYTES_PER_AGENT + 2 * team.obs_size)
        sample = 6 * team.obs_size + 4 * ACTIVATION_COPIES * sum(config.hidden)
        memory = {
            "env": world,
            "envs": world * (config.envs - 1),
            "batch_size": config.batch_size * sample,
        }
        return Needs(
            memory=memory | {"eval_episodes": world * config.eval_episodes},
            activations=max(config.batch_size, team.agents) * max(config.hidden),
        )

    def scaling(self, obs: Tensor, runs: slice = slice(None)) -> Tensor:
        """Leave them as they are: as floats, a million agents' would take gigabytes."""
        return obs

    def q(self, mlp: Mlp, obs: Tensor) -> Tensor:
        """Map [R, B, D] to [R, B, A]."""
        mlp = mlp.with_inputs_scaled(self.networks.scaling.centre, self.networks.scaling.factor)
        chunks = obs[:, None].split(CHUNK, dim=2)
        return torch.cat([mlp(chunk.float()).mT for chunk in chunks], dim=-1)[:, 0].mT

    def greedy(self, obs: Tensor, rng: RunRng) -> Tensor:
        return self.q(self.network.mlp, obs.flatten(1, 2)).max(-1).indices.view(obs.shape[:3])

    def modes(self) -> list[Mode]:
        return [Mode("greedy", slice(0, len(self.stack.runs)), self.greedy)]

    def collector(self) -> "SharedDqnCollector":
        return SharedDqnCollector(self)


class SharedDqnCollector(OnlineCollector):
    def __init__(self, learner: SharedDqn) -> None:
        stack, self.learner = learner.stack, learner
        super().__init__(stack, learner.networks.kept, ("loss",))
        self.gamma, self.reward_scale = (stack.option(x)[..., 0] for x in ("gamma", "reward_scale"))
        self.coins = Coins(stack.option, centralised=False)
        self.act_keys, self.sample_keys = stack.keys("acting"), stack.keys("samples")

    def learn(self) -> None:
        runs, device = len(self.obs), self.stack.device
        obs, alive = self.obs.reshape(runs, -1, self.team.obs_size), self.alive.reshape(runs, -1)
        actions = self._choose(obs, alive)
        outcome = self.play(actions.reshape(self.alive.shape))
        reached, lives = outcome.obs, self.alive & ~outcome.terminated[..., None]
        if len(outcome.last_obs):  # the next episode's first observation is not what followed
            reached = reached.copy()
            reached[outcome.timed_out] = outcome.last_obs
            lives[outcome.timed_out] = outcome.last_obs.any(-1)

        at = np.arange(runs)[:, None], self._sample(alive)
        reward, lives = outcome.reward.reshape(alive.shape), lives.reshape(alive.shape)
        batch = obs, actions, reward, reached.reshape(obs.shape), lives
        self.sums["loss"] += self._update(*(torch.from_numpy(x[at]).to(device) for x in batch))

    def _choose(self, obs: NDArray[Any], alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Act for the slots up to the last that is in use."""
        used = alive.shape[1] - int(np.flip(alive.any(0)).argmax())
        actions, rng = np.zeros(alive.shape, np.int64), self.act_keys.ahead(self.step)
        seen = torch.from_numpy(obs[:, :used, None]).to(self.stack.device)
        greedy = self.learner.greedy(seen, rng)
        heads = self.coins.toss(torch.tensor(self.step), (used, 1), rng)
        uniform = self.act_keys.ahead(self.step, alive.shape[1]).integers(
            self.team.actions, (used, 1)
        )
        actions[:, :used] = torch.where(heads, uniform, greedy)[..., 0].cpu().numpy()
        return actions

    def _sample(self, alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Draw [R, B] of those who acted, with replacement."""
        size = self.stack.config_as(SharedDqnConfig).batch_size
        living = [np.flatnonzero(run) if run.any() else np.zeros(1, np.int64) for run in alive]
        counts = torch.tensor([[len(slots)] for slots in living], device=self.stack.device)
        drawn = self.sample_keys.ahead(self.step).integers(counts, (size,)).cpu().numpy()
        return np.array([slots[ranks] for slots, ranks in zip(living, drawn, strict=True)])

    def _update(
        self, obs: Tensor, action: Tensor, reward: Tensor, reached: Tensor, lives: Tensor
    ) -> Any:
        network, q = self.learner.network, self.learner.q
        networks = self.learner.networks
        networks.scaling.observe(obs[:, :, None].float())
        networks.reward_scale.observe(reward)
        reward = networks.reward_scale.times(reward, -1)
        best = q(network.mlp, reached).amax(-1)
        target = self.reward_scale * reward.float() + self.gamma * best * lives  # [R, B]

        def loss(mlp: Mlp) -> Tensor:
            return (taken(q(mlp, obs), action) - target).square().mean(1, keepdim=True)

        return network.minimise(loss)[:, 0].cpu().numpy()
