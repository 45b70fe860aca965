"""The agents' own networks, which may share their weights and may remember."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import torch
from torch import Tensor

from marl_baselines.config.base import EnvSwitch, FromEnv, OnlyWith
from marl_baselines.config.deep import AnnealedConfig, NormedConfig, Width
from marl_baselines.envs.team import Team
from marl_baselines.learners.needs import Part
from marl_baselines.learners.networks import Networks
from marl_baselines.nn.layers import Layers, gru_shapes
from marl_baselines.nn.network import Network
from marl_baselines.nn.rng import RunRng

FIRST_OUTPUTS = 0.01  # of their usual size, so that chance does not drown a rare reward

Act = Callable[[Tensor, Tensor, RunRng], tuple[Tensor, Tensor]]  # obs, memory -> actions, memory


@dataclass(frozen=True, kw_only=True)
class TeamConfig(NormedConfig, AnnealedConfig):
    layer_norm: bool = True
    share: EnvSwitch = None
    """Give all agents the same weights. Each then also sees its own number. By default, they
    share if they are one team."""
    recurrent: bool = False
    """Give each agent a GRU, for games of partial sight."""
    memory: Annotated[Width, OnlyWith("recurrent")] = 64
    """The width of that GRU."""
    reward: FromEnv[Literal["auto", "team", "own"]] = "auto"
    """Whether an agent learns from the sum of all agents' rewards, or from its own. `auto` takes
    the sum where the environment says that they are one team."""

    def fitted(self, one_team: bool) -> Self:
        reward = ("team" if one_team else "own") if self.reward == "auto" else self.reward
        share = one_team or reward == "team" if self.share is None else self.share
        return replace(self, reward=reward, share=share)

    def summary(self) -> str:
        reward = "the team's reward" if self.reward == "team" else "its own reward"
        weights = "shared" if self.share else "its own"
        return f"Each agent learns from {reward}, with {weights} weights."


class Agents:
    """`head` takes an agent's `inputs`: its observation, its number if shared, and a GRU's state.

    Without `recurrent`, that state has no entries.
    """

    def __init__(self, networks: Networks, name: str) -> None:
        config, team = networks.stack.config_as(TeamConfig), networks.team
        self.copies = 1 if config.share else team.agents
        self.numbers = torch.eye(team.agents, device=networks.stack.device)[:, self.copies :]
        self.memory_size = config.memory * config.recurrent
        self.size = team.obs_size + self.numbers.shape[1] + self.memory_size
        self.head = networks.network(name, self.copies, self.size, "lr")
        for part in self.head.mlp.layers()[-1]:
            part.mul_(FIRST_OUTPUTS)
        self.networks: dict[str, Network[Any]] = {"head": self.head}
        if config.recurrent:
            shapes = gru_shapes("gru", team.obs_size, self.memory_size)
            self.networks["gru"] = networks.layers("gru", shapes, self.copies)

    @staticmethod
    def parts(config: TeamConfig, team: Team) -> list[Part]:
        copies, memory = 1 if config.share else team.agents, config.memory * config.recurrent
        widths = (
            team.obs_size + team.agents * bool(config.share) + memory,
            *config.hidden,
            team.actions,
        )
        gru = Part("memory", copies, (team.obs_size + memory, 3 * memory), team.agents)
        return [Part("hidden", copies, widths, team.agents), gru]

    def inputs(self, obs: Tensor, memory: Tensor) -> Tensor:
        """Join `obs` [R, N, B, D] and the `memory` [R, N, B, M] that has taken it in."""
        numbers = self.numbers[:, :, None].expand(len(obs), -1, -1, obs.shape[2])
        return torch.cat([obs.mT, numbers, memory.mT], dim=-2).mT

    def remember(self, obs: Tensor, memory: Tensor, runs: slice = slice(None)) -> Tensor:
        """Return the memory [R, N, ..., M] after one more observation."""
        if not self.memory_size:
            return memory
        gru: Layers = self.networks["gru"].mlp
        return gru[runs].opened().gru("gru", obs, memory)

    def unrolled(
        self, nets: Mapping[str, Any], obs: Tensor, goes_on: Tensor, memory: Tensor
    ) -> Tensor:
        """Return the memory after each of T steps, with a gradient.

        `obs` is [R, N, T * B, D], and `goes_on` [R, N or 1, T, B] says where memory carries over.
        """
        if not self.memory_size:
            return obs[..., :0]
        net, memories = nets["gru"].opened(), []
        gates = net("gru input", obs).unflatten(2, goes_on.shape[2:])
        for gate, keep in zip(gates.unbind(2), goes_on.unbind(2), strict=True):
            memory = net.gru_from("gru", gate, memory * keep[..., None])
            memories.append(memory)
        return torch.cat(memories, dim=2)


class Remembering:
    """A policy that keeps its own memory."""

    def __init__(self, act: Act, size: int, present: Callable[[Tensor], Tensor]) -> None:
        self.act, self.size, self.present = act, size, present
        self.memory = torch.empty(0)

    def __call__(self, obs: Tensor, rng: RunRng) -> Tensor:
        if self.memory.shape[:3] != obs.shape[:3]:
            self.memory = obs.new_zeros(*obs.shape[:3], self.size, dtype=torch.float32)
        actions, memory = self.act(obs, self.memory, rng)
        self.memory.copy_(memory * self.present(obs))
        return actions

    def reset(self) -> None:
        self.memory.zero_()


def team_reward(team: Team, reward: Tensor) -> Tensor:
    """Pay each agent [R, N, ...] the team's sum. A reward that all share counts once."""
    return reward if team.shared_reward else reward.sum(1, keepdim=True).expand_as(reward)
