"""Encoders, algorithms and a strategy as users write them."""

from __future__ import annotations

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from marl_baselines import Greedy, OffPolicy, OnPolicy, PerRun, TeamConfig
from marl_baselines.algorithms.qmix import Qmix
from marl_baselines.functional import gather, mask_illegal
from marl_baselines.networks import AgentNetwork, Target


class Noisy(nn.Sequential):
    def __init__(self, space, width=6):
        layers = nn.Flatten(), nn.LazyLinear(width), nn.BatchNorm1d(width), nn.Dropout(0.3)
        super().__init__(*layers, nn.ReLU())


class Attention(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.embed = nn.Linear(3, 4)
        self.block = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.2, batch_first=True)

    def forward(self, obs):
        return self.block(self.embed(obs.view(len(obs), -1, 3))).mean(1)


class Reader(nn.Module):
    """It reads a list of things with a whole-sequence GRU, which vmap refuses."""

    def __init__(self, space):
        super().__init__()
        self.gru = nn.GRU(3, 4, batch_first=True)

    def forward(self, obs):
        return self.gru(obs.view(len(obs), -1, 3))[0][:, -1]


class Parts(nn.Module):
    def __init__(self, space):
        super().__init__()
        assert {key: part.shape for key, part in space.items()} == {
            "a": (1,),
            "image": (4, 4, 3),
            "z": (1,),
        }
        self.conv = nn.Conv2d(3, 2, 3)

    def forward(self, obs):
        return self.conv(obs["image"].movedim(-1, 1)).flatten(1)


class Duelling(nn.Module):
    """An actor that wraps ours, and has a method besides `forward`."""

    def __init__(self, spec, config):
        super().__init__()
        self.both = AgentNetwork(spec, config, spec.n_actions + 1)

    def value(self, seen):
        return self.both(seen)[..., 0]

    def forward(self, seen):
        advantage = self.both(seen)[..., 1:]
        return self.value(seen)[..., None] + advantage - advantage.amax(-1, keepdim=True)


class DuellingQ(OffPolicy):
    class Config(OffPolicy.Config, TeamConfig):
        pass

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.actor = Duelling(spec, config)
        self.target = Target(self.actor)

    def loss(self, batch):
        target = self.td_target(batch, self.target.value(batch.next))
        return batch.mean((gather(self.actor(batch), batch.action) - target).square())


class Awkward(nn.Module):
    """It does one thing that a recording would miss."""

    def __init__(self, space, habit):
        super().__init__()
        self.layer, self.habit, self.calls = nn.Linear(space.shape[0], 4), habit, 0
        self.shift = random.random() if habit == "seeded value" else 0.0
        self.register_buffer("total", torch.zeros(()))

    def forward(self, obs):
        x = self.layer(obs) + self.shift
        if self.habit == "item":
            x = x / (1 + x.abs().max().item())
        elif self.habit == "numpy":
            x = x + torch.from_numpy(np.sin(obs.numpy()[:, :1]))
        elif self.habit == "mask":
            x = x + x[x > 0].sum() / 100
        elif self.habit == "global generator":
            x = x + np.random.rand()  # noqa: NPY002
        elif self.habit == "rare draw":
            x = x + torch.poisson(torch.ones_like(x))
        elif self.habit == "counter" and self.training:
            self.calls += 1
            x = x * (1 + self.calls % 3)
        elif self.habit == "rebinding" and self.training:
            self.total = self.total + 0.1
        return x + self.total


class Misshapen(nn.Identity):
    def forward(self, obs):
        return obs[:, None]


class Dqn(OffPolicy):
    """Q-learning from scratch, with a network that is none of ours."""

    class Config(OffPolicy.Config):
        bonus: PerRun[float] = 0.0
        """Added to every reward."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.actor = Table(spec)
        self.target = Target(self.actor)

    def loss(self, batch):
        q = gather(self.actor(batch), batch.action)
        target = self.td_target(batch, self.target(batch.next).amax(-1)) + self.config.bonus
        self.log(bonus=self.config.bonus, best_q=self.actor(batch).amax(-1))
        return batch.mean((q - target).square())


class Table(nn.Linear):
    def __init__(self, spec):
        super().__init__(spec.obs_size, spec.n_actions)

    def forward(self, seen):
        return super().forward(seen.obs)


class Reinforce(OnPolicy):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, spec.n_actions)

    def policy(self, seen):
        logits = mask_illegal(self.actor(seen), seen.action_mask)
        return torch.distributions.Categorical(logits=logits)

    def act(self, seen):
        return self.policy(seen).sample()

    def loss(self, batch):
        returns = self.returns(batch, torch.zeros_like(batch.reward), 1.0)
        return -batch.mean(self.policy(batch).log_prob(batch.action) * (returns - returns.mean()))


class Halved(Qmix):
    def loss(self, batch):
        loss = super().loss(batch) / 2
        self.log(halved=loss)
        return loss


class StaleTarget(Qmix):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.mixer = nn.Linear(1, 1)


class TorchOptimiser(Dqn):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.adam = torch.optim.Adam(self.actor.parameters())


class VectorLoss(Dqn):
    def loss(self, batch):
        return self.actor(batch)


class Typo(Dqn):
    def loss(self, batch):
        return batch.rewards


class TakenColumn(Dqn):
    def loss(self, batch):
        self.log(seconds=batch.reward)
        return super().loss(batch)


class FrozenOption(Dqn):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.bonus = float(config.bonus)


class Stubborn(Greedy):
    @dataclass(frozen=True, kw_only=True)
    class Config:
        favourite: PerRun[int] = 0
        """The one action that it plays."""

    def act(self, actor, seen, step):
        return self.config.favourite.expand(seen.active.shape)
