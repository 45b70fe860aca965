"""The two usual networks: each agent's own, and a critic that sees all agents."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from marl_baselines.batch import Batch, Observation, join_agents
from marl_baselines.config.neural import NeuralConfig, NormedConfig, TeamConfig
from marl_baselines.networks.encoders import Encoder
from marl_baselines.networks.layers import MLP
from marl_baselines.networks.per_agent import ALL, PerAgent
from marl_baselines.spec import EnvSpec

Seen = TypeVar("Seen", bound=Observation)


class AgentInputs(nn.Module):
    """An agent's encoded observation, its one-hot id if it shares weights, and its hidden state."""

    def __init__(self, spec: EnvSpec, config: NeuralConfig, agents: int) -> None:
        super().__init__()
        share = isinstance(config, TeamConfig) and config.share
        self.hidden_size = _hidden_size(config)
        self.copies = (spec.groups or 1) if share else agents
        self.ids = spec.n_agents - 1 if share else 0  # the first agent's is all zeros
        self.encoder = Encoder(spec, config, self.copies)
        self.size = self.encoder.size + self.ids + self.hidden_size

    def forward(self, seen: Observation, *more: Tensor, agents: slice = ALL) -> Tensor:
        parts, shape = [self.encoder(seen, agents)], seen.active.shape
        if self.ids:
            ids = torch.eye(self.ids + 1)[agents, 1:]
            parts.append(ids.view(len(ids), *[1] * (len(shape) - 1), -1).expand(*shape, -1))
        parts += [seen.hidden_state] * bool(self.hidden_size) + list(more)
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)


class AgentNetwork(nn.Module):
    """Each agent's network, from its own observation to [N, B, `outputs`]: an encoder and an MLP.

    With a `TeamConfig`, a group may share it, and it may have a GRU beside the MLP. The MLP reads
    `seen.hidden_state`, which `remember` and `unroll` bring up to date. `extra_inputs` counts the
    features that `forward` gets besides. With `n_agents`, it serves only so many of the agents.
    """

    def __init__(
        self,
        spec: EnvSpec,
        config: NeuralConfig,
        outputs: int,
        *,
        extra_inputs: int = 0,
        output_gain: float = 1.0,
        n_agents: int | None = None,
        own_gru: bool = True,
    ) -> None:
        super().__init__()
        self.inputs = inputs = AgentInputs(spec, config, n_agents or spec.n_agents)
        self.hidden_size = inputs.hidden_size * own_gru
        sizes = inputs.size + extra_inputs, *config.hidden, outputs
        self.head = PerAgent(lambda: MLP(sizes, _is_normed(config), output_gain), inputs.copies)
        if self.hidden_size:
            sizes_of_gru = inputs.encoder.size, self.hidden_size
            self.gru = PerAgent(lambda: nn.GRUCell(*sizes_of_gru), inputs.copies)

    def forward(
        self,
        seen: Observation,
        *extra: Tensor,
        dropout_masks: Sequence[Tensor] = (),
        agents: slice = ALL,
    ) -> Tensor:
        """Return the outputs of `agents`, to whom all the arguments belong."""
        inputs = self.inputs(seen, *extra, agents=agents)
        return self.head(inputs, *dropout_masks, agents=agents)  # type: ignore[no-any-return]

    def remember(self, seen: Seen) -> Seen:
        """Take one step of the GRU. Returns `seen` with the hidden state that has taken it in."""
        if not self.hidden_size:
            return seen
        hidden_state = self.gru(self.inputs.encoder(seen), seen.hidden_state)
        if "turn" in seen.extras:
            hidden_state = hidden_state.where(seen.extras["turn"][..., None], seen.hidden_state)
        return seen.replace(hidden_state=hidden_state * seen.active[..., None])

    def unroll(self, steps: Batch) -> Batch:
        """`remember` along [N, T, B] from the first step's hidden state, with a gradient."""
        if not self.hidden_size:
            return steps
        hidden_state, states = steps.hidden_state[:, 0], []
        each = self.inputs.encoder(steps), ~steps.first[..., None], steps.active[..., None]
        for t, (features, goes_on, active) in enumerate(
            zip(*(x.unbind(1) for x in each), strict=True)
        ):
            hidden_state = self.gru(features, earlier := hidden_state * goes_on)
            if "turn" in steps.extras:
                hidden_state = hidden_state.where(steps.extras["turn"][:, t, :, None], earlier)
            states.append(hidden_state := hidden_state * active)
        unrolled = torch.stack(states, dim=1)
        with torch.no_grad():
            following = self.remember(steps.next.replace(hidden_state=unrolled))
        return steps.replace(hidden_state=unrolled, next=following)


class CentralCritic(nn.Module):
    """MLPs that see the global state, or all agents' inputs: they give [`copies`, B, `outputs`].

    By default each agent has one. `extra_inputs` counts the features that `forward` gets besides,
    as [`copies` or 1, B, features], such as the joint action.
    """

    def __init__(
        self,
        spec: EnvSpec,
        config: NeuralConfig,
        outputs: int = 1,
        *,
        extra_inputs: int = 0,
        copies: int | None = None,
    ) -> None:
        super().__init__()
        self.spec, self.inputs = (
            spec,
            None if spec.env_state_size else AgentInputs(spec, config, spec.n_agents),
        )
        # With turns, the others' hidden states have moved on since an agent's own turn.
        others = 1 if spec.turns else spec.n_agents
        size = spec.state_size + others * _hidden_size(config)
        size = spec.n_agents * self.inputs.size if self.inputs else size
        sizes = size + extra_inputs, *config.hidden, outputs
        self.head = PerAgent(lambda: MLP(sizes, _is_normed(config)), copies or spec.n_agents)

    def joint(self, seen: Observation) -> Tensor:
        if self.inputs is not None:
            return join_agents(self.inputs(seen))
        hidden_state = seen.hidden_state if self.spec.turns else join_agents(seen.hidden_state)
        return torch.cat([seen.state, hidden_state], dim=-1)

    def forward(self, seen: Observation, *extra: Tensor, agents: slice = ALL) -> Tensor:
        copies, shape = len(range(self.head.copies)[agents]), seen.active.shape[1:]
        parts = [x.expand(copies, *shape, -1) for x in (self.joint(seen), *extra)]
        inputs = torch.cat(parts, dim=-1) if extra else parts[0]
        return self.head(inputs, agents=agents)  # type: ignore[no-any-return]


def _hidden_size(config: NeuralConfig) -> int:
    return config.hidden_state * config.recurrent if isinstance(config, TeamConfig) else 0


def _is_normed(config: NeuralConfig) -> bool:
    return isinstance(config, NormedConfig) and config.layer_norm
