"""RIAL and DIAL (Foerster et al. 2016): recurrent Q-learners that send each other one bit a step.

    RIAL chooses the bit as a second action, by Q-values of its own.
    DIAL sends sigmoid(m + noise) in training, so that the reader's error reaches the sender, and
    the sign of m in execution.

Everyone hears everyone. Where the environment declares a `channel`, only the agents at it speak,
and only those at it on the next step hear. A message is -1 or 1, and 0 is none.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from marl_baselines.config.base import Count, EpsilonConfig, PerRun, Rate, Share, Weight
from marl_baselines.config.deep import Length, Widths
from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.exploration.coins import Coins
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.needs import Needs
from marl_baselines.learners.rollouts.learner import RolloutLearner, parts_of, rollout_needs
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import taken
from marl_baselines.nn.layers import Layers, Net, Shape, gru_shapes
from marl_baselines.nn.mlp import one_hot
from marl_baselines.nn.rng import RunRng

# An agent's memory is its message, the chance behind it, its one-hot action, its GRUs' states.
MESSAGE, CHANCE, ACTION = 0, 1, 2


@dataclass(frozen=True, kw_only=True)
class MessageConfig(RolloutConfig, EpsilonConfig):
    learner, strategies = f"{__name__}:MessagingQ", ("epsilon",)

    steps: Count = 400_000
    rollout: Length = 6
    hidden: Widths = (32,)
    """Widths of the GRUs."""
    epsilon_start: PerRun[Share] = 0.05
    lr: PerRun[Rate] = 2e-3
    communicate: bool = True
    """Without it, this is the silent control."""
    share: bool = True
    """Give all agents the same weights."""
    last_action: bool = False
    """Show each agent its last action, and in RIAL its last message."""
    target_interval: Count = 25
    """Updates between copies into the target network."""


@dataclass(frozen=True, kw_only=True)
class RialConfig(MessageConfig):
    """RIAL (Foerster et al. 2016): the bit that an agent sends is a second action."""

    algorithm = "rial"

    last_action: bool = True


@dataclass(frozen=True, kw_only=True)
class DialConfig(MessageConfig):
    """DIAL (Foerster et al. 2016): gradients flow through the bit that an agent sends."""

    algorithm, cooperative = "dial", True

    sigma: PerRun[Weight] = 2.0
    """Standard deviation of the noise on a message in training."""


def dru(m: Tensor, noise: Tensor | None) -> Tensor:
    """The discretise/regularise unit, from 0 to 1. With no noise it is that of execution."""
    return (m > 0).float() if noise is None else (m + noise).sigmoid()


def shapes_of(config: MessageConfig, team: Team) -> dict[str, Shape]:
    heard = 1 if "channel" in team.declared else team.agents
    inputs = team.obs_size + team.agents + heard + config.last_action * (team.actions + 1)
    shapes = {"embed": Shape(inputs, config.hidden[0], min(1.0, 3 * inputs**-0.5))}
    for layer, width in enumerate(config.hidden):
        shapes |= gru_shapes(f"gru {layer}", config.hidden[max(0, layer - 1)], width)
    width = config.hidden[-1]
    outputs = team.actions + (1 if isinstance(config, DialConfig) else 2)
    return shapes | {"head": Shape(width, width), "out": Shape(width, outputs, (3 * width) ** -0.5)}


class MessagingQ(RolloutLearner):
    anonymous = False
    update_metrics = ("critic_loss", "mean_q")

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config, self.team = stack.config_as(MessageConfig), stack.team
        self.is_dial = isinstance(self.config, DialConfig)
        self.memory_size = ACTION + self.team.actions + sum(self.config.hidden)
        copies = 1 if self.config.share else self.team.agents
        self.network = self.networks.layers("q", shapes_of(self.config, self.team), copies)
        self.target = self.network.copy()
        self.networks.keep("target", self.target.weights)
        shape = len(stack.runs), self.team.agents, self.config.envs, self.memory_size
        self.target_memory = self.networks.keep("target memory", torch.zeros(shape))
        self.identities = torch.eye(self.team.agents, device=stack.device)
        self.coins, self.gamma = Coins(stack.option, centralised=False), stack.option("gamma")
        self.sigma = stack.option("sigma") if self.is_dial else torch.zeros(())

    @staticmethod
    def needs(config: MessageConfig, task: Task, team: Team) -> Needs:
        parts = parts_of(shapes_of(config, team), team, 1 if config.share else team.agents)
        return rollout_needs(config, task, team, parts)

    def speaks(self, obs: Tensor) -> Tensor:
        column = self.team.declared.get("channel")
        return self.actions.present(obs) if column is None else (obs[..., column, None] > 0).float()

    def forward(
        self, net: Net, obs: Tensor, memory: Tensor, hears: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Return the actions' Q-values and then the message head, and the GRUs' states."""
        sent, _, action, *states = memory.split(
            [1, 1, self.team.actions, *self.config.hidden], dim=-1
        )
        said = sent if hears and self.config.communicate else torch.zeros_like(sent)
        if "channel" in self.team.declared:
            heard = said.sum(1, keepdim=True) * self.speaks(obs)
        else:
            heard = said.transpose(1, -1).expand(*obs.shape[:-1], -1)
        identity = self.identities.view(-1, *[1] * (obs.dim() - 3), self.team.agents)
        own = [action, sent * (not self.is_dial)] if self.config.last_action else []
        x = net("embed", obs, identity.expand(*obs.shape[:-1], -1), heard, *own)
        for layer, state in enumerate(states):
            x = states[layer] = net.gru(f"gru {layer}", x, state)
        return net("out", net("head", x).relu()), torch.cat(states, dim=-1)

    def remembered(
        self, obs: Tensor, bit: Tensor, chance: Tensor, action: Tensor, states: Tensor
    ) -> Tensor:
        sent = (2 * bit[..., None] - 1) * self.speaks(obs)
        return torch.cat(
            [sent, chance[..., None], one_hot(action, self.team.actions), states], dim=-1
        )

    def greedy(
        self, obs: Tensor, memory: Tensor, rng: RunRng, hears: bool = True
    ) -> tuple[Tensor, Tensor]:
        outputs, states = self.forward(self.network.mlp.opened(), obs, memory, hears)
        action = self.actions.legal_only(outputs[..., : self.team.actions], obs).argmax(-1)
        bit = dru(outputs[..., -1] - (0 if self.is_dial else outputs[..., -2]), None)
        return action, self.remembered(obs, bit, bit, action, states)

    def act(self, obs: Tensor, memory: Tensor, rng: RunRng, step: Tensor) -> tuple[Tensor, Tensor]:
        outputs, states = self.forward(self.network.mlp.opened(), obs, memory)
        best = self.actions.legal_only(outputs[..., : self.team.actions], obs).argmax(-1)
        shape = best.shape[1:]
        action = torch.where(
            self.coins.toss(step, shape, rng), self.actions.uniform(obs, rng), best
        )
        if self.is_dial:
            chance = self.sigma * rng.normal(shape)
        else:
            chosen = outputs[..., -2:].argmax(-1)
            chance = torch.where(
                self.coins.toss(step, shape, rng), rng.integers(2, shape), chosen
            ).float()
        return action, self.remembered(obs, self.bit(outputs, chance), chance, action, states)

    def bit(self, outputs: Tensor, chance: Tensor) -> Tensor:
        """In training, `chance` is DIAL's noise, or the bit that RIAL chose."""
        return dru(outputs[..., -1], chance) if self.is_dial else chance

    def replay(self, net: Net, rollout: Rollout, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Play the rollout again with the same actions and chances, but this network's messages."""

        def step(t: int, memory: Tensor) -> tuple[Tensor, Tensor]:
            obs, chance = rollout.obs[:, :, t], rollout.memory[:, :, t + 1, :, CHANCE]
            outputs, states = self.forward(net, obs, memory)
            bit = self.bit(outputs, chance)
            return outputs, self.remembered(obs, bit, chance, rollout.action[:, :, t], states)

        return rollout.unroll(step, memory, rollout.action.shape[2])

    def value(self, obs: Tensor, outputs: Tensor) -> Tensor:
        best = self.actions.legal_only(outputs[..., : self.team.actions], obs).amax(-1)
        if self.is_dial:
            return best
        return best.lerp(outputs[..., -2:].amax(-1), self.speaks(obs)[..., 0] / 2)

    def targets(self, rollout: Rollout) -> Tensor:
        net = self.target.opened()
        outputs, memories = self.replay(net, rollout, self.target_memory)
        self.target_memory.copy_(memories[:, :, -1] * rollout.present[:, :, -1, :, None])
        last = self.forward(net, rollout.obs[:, :, -1], memories[:, :, -1])[0]
        values = self.value(rollout.obs, torch.cat([outputs, last[:, :, None]], dim=2))
        after = rollout.values_after(
            values, lambda obs, memory: self.value(obs, self.forward(net, obs, memory)[0]), memories
        )
        return rollout.reward + self.gamma[..., None] * after

    def update(self, rollout: Rollout) -> Tensor:
        targets = self.targets(rollout)

        def loss(layers: Layers) -> Tensor:
            outputs, _ = self.replay(layers.opened(), rollout, rollout.memory[:, :, 0])
            errors = (taken(outputs, rollout.action) - targets).square()
            if not self.is_dial:
                q = taken(outputs[..., -2:], rollout.memory[:, :, 1:, :, CHANCE].long())
                errors = (
                    errors + self.speaks(rollout.obs[:, :, :-1])[..., 0] * (q - targets).square()
                )
            return rollout.mean(errors)

        losses = self.network.minimise(loss)
        updates = rollout.step // (self.config.envs * self.config.rollout)
        copies = updates % self.config.target_interval == 0
        self.target.weights.copy_(
            torch.where(copies, self.network.mlp.weights, self.target.weights)
        )
        return torch.cat([losses, rollout.mean(targets)], dim=1)

    def modes(self) -> list[Mode]:
        return [
            self.mode("greedy", self.greedy),
            self.mode("cut", partial(self.greedy, hears=False)),
        ]
