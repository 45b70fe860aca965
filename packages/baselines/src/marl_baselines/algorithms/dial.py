"""RIAL and DIAL (Foerster et al. 2016): recurrent Q-learners that send each other one bit a step.

    RIAL chooses the bit as a second action, by Q-values of its own.
    DIAL sends sigmoid(m + noise) in training, so that the reader's error reaches the sender, and
    the sign of m in execution.

Everyone hears everyone. Where the environment declares a `channel`, only the agents at it speak,
and only those at it on the next step hear. A message is -1 or 1, and 0 is none.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from marl_baselines.algorithms.base import Act
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import Count, EpsilonConfig, Fraction, Names, PerRun, Rate, Weight
from marl_baselines.config.neural import Length, Widths
from marl_baselines.exploration.epsilon import epsilon_at
from marl_baselines.functional import gather, mask_illegal, masked_argmax, one_hot
from marl_baselines.networks import Encoder, PerAgent, Target, linear
from marl_baselines.spec import EnvSpec

# A hidden state holds the agent's message, the draw behind that, its action, and its GRUs' states.
MESSAGE, DRAW = 0, 1


def dru(m: Tensor, noise: Tensor | None) -> Tensor:
    """The discretise/regularise unit, from 0 to 1. With no noise it is that of execution."""
    return (m > 0).float() if noise is None else (m + noise).sigmoid()


class CNet(nn.Module):
    """One agent's network: an embedding, GRUs, and two layers that give Q-values and a message."""

    def __init__(self, inputs: int, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.widths, width = list(widths), widths[-1]
        self.embed = linear(inputs, widths[0], min(1.0, 3 * inputs**-0.5))
        self.grus = nn.ModuleList(nn.GRUCell(*pair) for pair in pairwise([widths[0], *widths]))
        self.head, self.out = linear(width, width), linear(width, outputs, (3 * width) ** -0.5)

    def forward(self, inputs: Tensor, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        x, states = self.embed(inputs), []
        for gru, state in zip(self.grus, hidden_state.split(self.widths, dim=-1), strict=True):
            states.append(x := gru(x, state))
        return self.out(self.head(x).relu()), x if len(states) == 1 else torch.cat(states, dim=-1)


class Agents(nn.Module):
    """All agents' networks, with the channel between them."""

    def __init__(self, spec: EnvSpec, config: "Messaging.Config", message_outputs: int) -> None:
        super().__init__()
        self.spec, self.config, self.is_rial = spec, config, message_outputs == 2
        copies = 1 if config.share else spec.n_agents
        self.encoder = Encoder(spec, config, copies)
        heard = 1 if "channel" in spec.extras else spec.n_agents
        own = spec.n_agents + config.last_action * (spec.n_actions + 1)
        sizes = self.encoder.size + heard + own, config.hidden, spec.n_actions + message_outputs
        self.nets = PerAgent(lambda: CNet(*sizes), copies)

    def forward(self, seen: Observation, hears: bool = True) -> tuple[Tensor, Tensor]:
        """Return the actions' Q-values followed by the message outputs, and the GRUs' states."""
        agents, shape = self.spec.n_agents, seen.active.shape
        sizes = [1, 1, self.spec.n_actions, sum(self.config.hidden)]
        sent, _, action, states = seen.hidden_state.split(sizes, dim=-1)
        said = sent if hears and self.config.communicate else torch.zeros_like(sent)
        if "channel" in seen.extras:
            heard = said.sum(0) * speaks(seen)[..., None]
        else:
            heard = said.transpose(0, -1).expand(*shape, -1)
        ids = torch.eye(agents).view(agents, *[1] * (len(shape) - 1), -1).expand(*shape, -1)
        own = [action, sent * self.is_rial] if self.config.last_action else []
        return self.nets(torch.cat([self.encoder(seen), ids, heard, *own], dim=-1), states)  # type: ignore[no-any-return]


def speaks(seen: Observation) -> Tensor:
    return seen.extras.get("channel", seen.active)


class Messaging(OnPolicy):
    """What RIAL and DIAL share: Q-learning through time, with no replay."""

    centre_obs, communicates = False, True
    message_outputs: ClassVar[int]
    target_hidden_state: Tensor

    @dataclass(frozen=True, kw_only=True)
    class Config(OnPolicy.Config, EpsilonConfig):
        strategies, why_no_others = ("epsilon",), ", which is made for other learners"

        explore: Names = ("epsilon",)
        """It is epsilon-greedy."""
        steps: Count = 400_000
        rollout: Length = 6
        hidden: Widths = (32,)
        """Widths of the GRUs."""
        epsilon_start: PerRun[Fraction] = 0.05
        lr: PerRun[Rate] = 2e-3
        communicate: bool = True
        """Exchange messages. Off, this is the silent control."""
        share: bool = True
        """Share parameters between the agents."""
        last_action: bool = False
        """Show each agent its last action, and in RIAL its last message."""
        target_interval: Count = 25
        """Updates between copies into the target network."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.q = Agents(spec, config, self.message_outputs)
        self.target_q = Target(self.q)
        self.hidden_size = 2 + spec.n_actions + sum(config.hidden)
        hidden_state = torch.zeros(spec.n_agents, config.envs, self.hidden_size)
        self.register_buffer("target_hidden_state", hidden_state, persistent=False)

    @abstractmethod
    def draw(self, outputs: Tensor) -> Tensor:
        """Return what chance adds to a message in training, which an update must use again."""

    @abstractmethod
    def bit(self, outputs: Tensor, draw: Tensor | None) -> Tensor:
        """Return the message, from 0 to 1. With no `draw`, it is that of execution."""

    def value(self, outputs: Tensor, seen: Observation) -> Tensor:
        return mask_illegal(outputs[..., : self.spec.n_actions], seen.action_mask).amax(-1)

    def explores(self, seen_shape: torch.Size) -> Tensor:
        return torch.rand(seen_shape) < epsilon_at(self.step, self.config)

    def pack(
        self, seen: Observation, bit: Tensor, draw: Tensor, action: Tensor, states: Tensor
    ) -> Tensor:
        sent = torch.stack([(2 * bit - 1) * speaks(seen), draw], dim=-1)
        return torch.cat([sent, one_hot(action, self.spec.n_actions), states], dim=-1)

    def act(self, seen: Observation) -> tuple[Tensor, Tensor]:
        outputs, states = self.q(seen)
        best = masked_argmax(outputs[..., : self.spec.n_actions], seen.action_mask)
        action = torch.where(self.explores(best.shape), self.actions.uniform(seen), best)
        draw = self.draw(outputs)
        return action, self.pack(seen, self.bit(outputs, draw), draw, action, states)

    def greedy(self, seen: Observation, hears: bool = True) -> tuple[Tensor, Tensor]:
        outputs, states = self.q(seen, hears)
        action = masked_argmax(outputs[..., : self.spec.n_actions], seen.action_mask)
        bit = self.bit(outputs, None)
        return action, self.pack(seen, bit, bit, action, states)

    def modes(self) -> dict[str, Act]:
        return {"greedy": self.greedy, "cut": partial(self.greedy, hears=False)}

    def replay(self, q: nn.Module, rollout: Batch, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        """Play the rollout again with the same actions and draws, but this network's messages."""

        def step(seen: Batch) -> tuple[Tensor, Tensor]:
            (outputs, states), draw = q(seen), seen.next.hidden_state[..., DRAW]
            return outputs, self.pack(seen, self.bit(outputs, draw), draw, seen.action, states)

        return self.unroll(step, rollout, hidden_state)

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        """Compute y = r + gamma max Q'(o'), where the target networks talk among themselves."""
        _, hidden_states = self.replay(self.target_q, rollout, self.target_hidden_state)
        self.target_hidden_state.copy_(hidden_states[:, -1])
        following = rollout.next.replace(hidden_state=hidden_states)
        next_value = self.value(self.target_q(following)[0], following)
        return {"y": self.td_target(rollout, next_value)}

    def td_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        return (gather(outputs, batch.action) - batch.extras["y"]).square()

    def loss(self, batch: Batch) -> Tensor:
        outputs, _ = self.replay(self.q, batch, batch.hidden_state[:, 0])
        loss = batch.mean(self.td_losses(outputs, batch))
        self.log(critic_loss=loss, mean_q=batch.mean(batch.extras["y"]))
        return loss

    def update_targets(self) -> None:
        updates = self.step // (self.config.envs * self.config.rollout)
        self.target_q.update((updates % self.config.target_interval == 0).float())


class Rial(Messaging):
    """RIAL (Foerster et al. 2016): the bit that an agent sends is a second action."""

    message_outputs = 2

    @dataclass(frozen=True, kw_only=True)
    class Config(Messaging.Config):
        last_action: bool = True

    def draw(self, outputs: Tensor) -> Tensor:
        greedy = self.bit(outputs, None)
        uniform = (torch.rand_like(greedy) < 0.5).float()
        return torch.where(self.explores(greedy.shape), uniform, greedy)

    def bit(self, outputs: Tensor, draw: Tensor | None) -> Tensor:
        return dru(outputs[..., -1] - outputs[..., -2], None) if draw is None else draw

    def value(self, outputs: Tensor, seen: Observation) -> Tensor:
        """Average the values of the best action and, for an agent that speaks, the best message."""
        return super().value(outputs, seen).lerp(outputs[..., -2:].amax(-1), speaks(seen) / 2)

    def td_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        q = gather(outputs[..., -2:], batch.next.hidden_state[..., DRAW])
        return super().td_losses(outputs, batch) + speaks(batch) * (q - batch.extras["y"]).square()


class Dial(Messaging):
    """DIAL (Foerster et al. 2016): gradients flow through the bit that an agent sends."""

    message_outputs = 1

    @dataclass(frozen=True, kw_only=True)
    class Config(Messaging.Config):
        cooperative = True

        sigma: PerRun[Weight] = 2.0
        """Standard deviation of the DRU's noise in training."""

    def draw(self, outputs: Tensor) -> Tensor:
        return self.config.sigma * torch.randn(outputs.shape[:-1])  # type: ignore[no-any-return]

    def bit(self, outputs: Tensor, draw: Tensor | None) -> Tensor:
        return dru(outputs[..., -1], draw)
