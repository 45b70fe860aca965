"""CommNet (Sukhbaatar, Szlam and Fergus 2016). All agents share one network.

    h0 = encode(o), c0 = 0      h(k+1) = f_k(hk, ck, h0)      c(k+1) = mean of the others' h(k+1)

The last h gives the policy and a baseline, which REINFORCE trains. A recurrent network makes one
hop per step, so that its c is a step old. The silent control has c = 0.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Literal, Self

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from marl_baselines.algorithms.base import Act
from marl_baselines.algorithms.on_policy import OnPolicy
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import EVERY_KIND, PerRun, Positive, Rate, ScheduleEnd, Weight
from marl_baselines.config.neural import Widths
from marl_baselines.errors import UserError
from marl_baselines.functional import linear_schedule, mean_of_others
from marl_baselines.networks import Encoder, PerAgent, linear
from marl_baselines.networks.distributions import Categorical
from marl_baselines.spec import EnvSpec


class Controller(nn.Module):
    """Maps an `Observation` to the logits with the baseline after them, and to a hidden state.

    With a recurrent cell, the hidden state is 1 if the agent was active, its h, and an LSTM's c.
    """

    def __init__(self, spec: EnvSpec, config: "CommNet.Config") -> None:
        super().__init__()
        self.config, self.width = config, (width := config.hidden[-1])
        # The flags are nearly constant, and would let Adam saturate every unit.
        self.encoder = Encoder(spec, config, flags=False)
        self.embed = linear(self.encoder.size, width, config.encoder_spread)
        if config.cell == "mlp":  # before the first hop, h is h0 and c is 0
            inputs = [width] + [3 * width] * (config.hops - 1)
            self.hops = nn.ModuleList(self.layers(size, *config.hidden) for size in inputs)
        else:
            self.before_cell = self.layers(3 * width, *config.hidden[:-1])
            size = config.hidden[-2] if self.before_cell else 2 * width
            cell: nn.Module = (
                nn.LSTMCell(size, width)
                if config.cell == "lstm"
                else nn.RNNCell(size, width, nonlinearity=config.activation)
            )
            self.cell = PerAgent(lambda: cell, copies=1)
        self.heads = linear(width, spec.n_actions + spec.n_continuous + 1, std=0.01)

    def layers(self, *sizes: int) -> nn.Sequential:
        gain, activation = (2**0.5, nn.ReLU) if self.config.activation == "relu" else (1.0, nn.Tanh)
        pairs = [(linear(a, b, gain * a**-0.5), activation()) for a, b in pairwise(sizes)]
        return nn.Sequential(*(module for pair in pairs for module in pair))

    def heard(self, h: Tensor, seen: Observation, speaks: Tensor) -> Tensor:
        """Return c: the mean h of the others who speak, or 0 if there is none (equation 2)."""
        if not self.config.communicate:
            return torch.zeros_like(h)
        if self.config.radius is None:
            return mean_of_others(h, speaks)
        places = seen.extras["position"].movedim(0, -2)  # [..., N, 2]
        near = (places[..., None, :] - places[..., None, :, :]).abs().amax(-1) <= self.config.radius
        links = near * (1 - torch.eye(len(h))) * speaks.movedim(0, -1)[..., None, :]  # [..., N, N]
        return (links @ h.movedim(0, -2) / links.sum(-1, keepdim=True).clamp(min=1)).movedim(-2, 0)

    def forward(self, seen: Observation) -> tuple[Tensor, Tensor]:
        h0 = self.embed(self.encoder(seen))
        if self.config.cell == "mlp":
            first, *others = self.hops
            h = first(h0)
            for hop in others:
                h = hop(torch.cat([h, self.heard(h, seen, seen.active), h0], dim=-1))
            return self.heads(h), seen.hidden_state
        was_active, h, memory_cell = seen.hidden_state.tensor_split([1, 1 + self.width], dim=-1)
        x = torch.cat([self.heard(h, seen, seen.active & (was_active[..., 0] > 0)), h0], dim=-1)
        x = self.before_cell(torch.cat([h, x], dim=-1)) if self.before_cell else x
        if self.config.cell == "lstm":
            h, memory_cell = self.cell(x, (h, memory_cell))
        else:
            h = self.cell(x, h)
        return self.heads(h), torch.cat([seen.active[..., None], h, memory_cell], dim=-1)


class CommNet(OnPolicy):
    """CommNet (Sukhbaatar et al. 2016): agents hear the mean of the others' hidden states."""

    anonymous, centre_obs, communicates = True, False, True

    @dataclass(frozen=True, kw_only=True)
    class Config(OnPolicy.Config):
        cooperative, takes_actions = True, EVERY_KIND

        hidden: Widths = (32,)
        """Widths of the layers of one hop. The last is that of the hidden state."""
        lr: PerRun[Rate] = 0.01
        communicate: bool = True
        """Exchange hidden states. Off, this is the silent control."""
        cell: Literal["mlp", "rnn", "lstm"] = "mlp"
        """The module f. A recurrent one makes one hop per step."""
        hops: Annotated[int, Ge(1), Le(16)] = 2
        """Communication steps of `mlp`. Agents exchange between each two, so one hop is silent."""
        radius: Annotated[int, Ge(0)] | None = None
        """Hear only the agents within so many cells along both axes."""
        activation: Literal["tanh", "relu"] = "tanh"
        """The nonlinearity after each layer of a hop."""
        encoder_spread: Positive = 0.5
        """Standard deviation of the embedding's initial weights."""
        supervised: bool = False
        """Learn the environment's target actions, in place of REINFORCE."""
        team_reward: bool = False
        """Learn from the mean reward of all agents, as the paper does, and not each its own."""
        bootstrap: bool = True
        """Bootstrap from the baseline after a truncation, and at the rollout's end."""
        baseline_weight: PerRun[Weight] = 0.03
        """Weight of the baseline's squared error."""
        centre: bool = True
        """Subtract the batch's mean from the advantages, while the baseline has yet to learn it."""
        logit_penalty: PerRun[Weight] = 3e-3
        """Weight of the mean squared logit. Unlike entropy, it frees a saturated policy."""
        entropy: PerRun[Weight] = 0.02
        """The entropy coefficient at step 0. It falls linearly."""
        entropy_steps: ScheduleEnd = None
        """The step at which the entropy coefficient reaches 0. By default, the last."""

        def scheduled(self) -> Self:
            return replace(super().scheduled(), entropy_steps=self.entropy_steps or self.steps)

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        if config.radius is not None and "position" not in spec.extras:
            raise UserError(
                f"radius needs the agents' places, and {spec.name} declares no position"
            )
        if config.supervised and "target" not in spec.extras:
            raise UserError(f"supervised learning needs targets, and {spec.name} declares none")
        self.controller = Controller(spec, config)
        states = ["mlp", "rnn", "lstm"].index(config.cell)
        self.hidden_size = bool(states) + states * config.hidden[-1]

    @property
    def has_one_reward(self) -> bool:
        return super().has_one_reward or self.config.team_reward

    def policy(self, outputs: Tensor, seen: Observation) -> Categorical:
        return self.actions.distribution(self.actions.mask(outputs[..., :-1], seen))

    def act(self, seen: Observation) -> tuple[Tensor, Tensor]:
        outputs, hidden_state = self.controller(seen)
        return self.policy(outputs, seen).sample(), hidden_state

    def greedy(self, seen: Observation) -> tuple[Tensor, Tensor]:
        outputs, hidden_state = self.controller(seen)
        return self.actions.greedy(self.actions.mask(outputs[..., :-1], seen)), hidden_state

    def modes(self) -> dict[str, Act]:
        return {"sampled": self.act, "greedy": self.greedy}

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        """Compute the rewards to go. The baseline stands in for what lies beyond the rollout."""
        if self.config.team_reward:
            rollout = rollout.replace(reward=rollout.reward.mean(0).expand_as(rollout.reward))
        next_value = torch.zeros_like(rollout.reward)
        if self.config.bootstrap:
            next_value = self.controller(rollout.next)[0][..., -1]
        return {"returns": self.returns(rollout, next_value, 1.0)}

    def loss(self, batch: Batch) -> Tensor:
        """REINFORCE with a learned baseline."""
        config = self.config
        if self.hidden_size:
            outputs, _ = self.unroll(self.controller, batch, batch.hidden_state[:, 0])
        else:
            outputs, _ = self.controller(batch)
        logits, baseline = outputs[..., :-1], outputs[..., -1]
        policy = self.policy(outputs, batch)
        if config.supervised:
            losses = -policy.log_prob(batch.extras["target"])
        else:
            error = batch.extras["returns"] - baseline
            advantage = (error - batch.mean(error) if config.centre else error).detach()
            coefficient = linear_schedule(config.entropy, 0.0, self.step, config.entropy_steps)
            losses = (
                -policy.log_prob(batch.action) * advantage
                + config.baseline_weight * error.square()
                + config.logit_penalty * logits.square().mean(-1)
                - coefficient * policy.entropy()
            )
        self.log(actor_loss=(loss := batch.mean(losses)))
        return loss
