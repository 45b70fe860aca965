"""BiCNet (Peng et al. 2017): actor and critic are bidirectional GRUs along the list of agents.

All agents share them. Q_i depends on every agent's action, and the actor climbs the sum of all Q_i,
so each action gets the gradients of all. The controls replace the GRUs by a dense layer, or by
CommNet's mean.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from marl_baselines.algorithms.off_policy import DdpgConfig, OffPolicy, ReplaySize
from marl_baselines.batch import Batch, Observation
from marl_baselines.config.base import Count, Envs, Names, PerRun, Positive, Rate, Steps, Weight
from marl_baselines.config.neural import BatchSize, Width
from marl_baselines.functional import logit_size, mask_illegal, mean_of_others
from marl_baselines.networks import Encoder, PerAgent, Target, linear
from marl_baselines.spec import EnvSpec


class TeamNetwork(nn.Module):
    """An actor, or with the actions as more inputs a critic: it gives [N, B, `outputs`]."""

    def __init__(self, spec: EnvSpec, config: "BicNet.Config", actions: int, outputs: int) -> None:
        super().__init__()
        self.channel, (width, last) = config.channel, config.hidden
        self.encoder = Encoder(spec, config)
        inputs = self.encoder.size + actions
        self.embed = linear(inputs, width)
        if self.channel == "gru":  # a copy for each direction, so that both take one call
            self.grus = PerAgent(lambda: nn.GRUCell(width, width), copies=2)
        else:
            self.mix = linear(2 * width if self.channel == "mean" else width, 2 * width)
        self.join, self.out = linear(2 * width + inputs, last), linear(last, outputs, std=0.01)

    def along_agents(self, x: Tensor, active: Tensor) -> Tensor:
        """Run the GRUs forth and back. An inactive agent passes the hidden state on untouched."""
        inputs, counts = (torch.stack([y, y.flip(0)], dim=1) for y in (x, active[..., None]))
        hidden_state, states = torch.zeros_like(inputs[0]), []  # [2, B, width]
        for features, is_active in zip(inputs, counts, strict=True):
            hidden_state = torch.where(is_active, self.grus(features, hidden_state), hidden_state)
            states.append(hidden_state)
        forth, back = torch.stack(states).unbind(1)
        return torch.cat([forth, back.flip(0)], dim=-1)

    def forward(self, seen: Observation, *action: Tensor) -> Tensor:
        inputs = torch.cat([self.encoder(seen), *action], dim=-1)
        x = self.embed(inputs).relu()
        if self.channel == "gru":
            heard = self.along_agents(x, seen.active)
        elif self.channel == "mean":
            heard = self.mix(torch.cat([x, mean_of_others(x, seen.active)], dim=-1)).relu()
        else:
            heard = self.mix(x).relu()
        return self.out(self.join(torch.cat([heard, inputs], dim=-1)).relu())  # type: ignore[no-any-return]


class BicNet(OffPolicy):
    """BiCNet (Peng et al. 2017): one actor and one critic, recurrent along the agents."""

    anonymous = True

    @dataclass(frozen=True, kw_only=True)
    class Config(DdpgConfig):
        strategies = ("ou", "gaussian", "epsilon", "central-epsilon")
        cooperative, takes_actions = True, ("continuous",)

        explore: Names = ("ou",)
        envs: Envs = 64
        hidden: tuple[Width, Width] = (32, 64)
        """The widths of the GRUs, and of the layer after them."""
        channel: Literal["gru", "mean", "none"] = "gru"
        """How agents communicate. `mean` is the CommNet control, and `none` the independent one."""
        max_grad_norm: PerRun[Positive] = 1.0
        batch_size: BatchSize = 128
        update_interval: Count = 32
        replay_size: ReplaySize = 200_000
        warmup_steps: Steps = 5_000
        tau: PerRun[Rate] = 0.01
        critic_lr: PerRun[Rate] = 1e-3
        anneal: PerRun[Rate] = 0.1
        noise_start: PerRun[Weight] = 0.5
        noise_end: PerRun[Weight] = 0.1

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.communicates = config.channel != "none"
        self.actor = TeamNetwork(spec, config, 0, spec.n_actions)
        self.critic = TeamNetwork(spec, config, spec.n_actions, 1)
        self.target_actor, self.target_critic = Target(self.actor), Target(self.critic)

    def critic_loss(self, batch: Batch) -> Tensor:
        """The squared TD error of every Q_i."""
        next_action = mask_illegal(self.target_actor(batch.next), batch.next.action_mask).tanh()
        target = self.td_target(batch, self.target_critic(batch.next, next_action)[..., 0])
        self.td_errors = errors = self.critic(batch, batch.action)[..., 0] - target
        self.log(critic_loss=batch.mean(errors.square()), mean_q=batch.mean(target))
        return batch.sum_over_agents(errors.square()) / self.spec.n_agents

    def actor_loss(self, batch: Batch) -> Tensor:
        """The multi-agent deterministic policy gradient. No agent's action is detached."""
        outputs = self.logits(batch)
        q = self.critic(batch, outputs.tanh())[..., 0]
        loss = batch.mean(self.config.logit_penalty * logit_size(outputs) - q)
        self.log(actor_loss=loss)
        return loss

    def update(self, batch: Batch) -> None:
        self.minimize(self.critic_loss(batch), self.critic, lr=self.config.critic_lr)
        self.minimize(self.actor_loss(batch), self.actor, lr=self.config.actor_lr)
