"""QMIX (Rashid et al. 2018): Q_tot(o, a) = |w2| elu(|W1| (Q_1..Q_N) + b1) + b2.

A hypernetwork gives W1, b1, w2 and b2 from the global state, or from all agents' observations. No
weight is negative, so the agents' own greedy actions are the team's.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from marl_baselines.algorithms.vdn import Vdn
from marl_baselines.batch import Batch, Observation, join_agents
from marl_baselines.config.neural import CentralConfig, Width
from marl_baselines.networks import MLP, Encoder, Target
from marl_baselines.spec import EnvSpec


class Mixer(nn.Module):
    """The monotonic mixing network, with its hypernetwork (Figure 2a)."""

    def __init__(self, spec: EnvSpec, config: "Qmix.Config") -> None:
        super().__init__()
        self.sizes = [spec.n_agents * config.mixing, config.mixing, config.mixing, 1]
        self.encoder = None if spec.env_state_size else Encoder(spec, config)
        size = spec.n_agents * self.encoder.size if self.encoder else spec.state_size
        self.hyper = MLP((size, config.hyper, sum(self.sizes)), config.layer_norm)

    def forward(self, q: Tensor, seen: Observation) -> Tensor:
        """Mix the agents' values [N, B] into the team's [B]."""
        state = join_agents(self.encoder(seen)) if self.encoder else seen.state
        w1, b1, w2, b2 = self.hyper(state).split(self.sizes, dim=-1)
        w1 = w1.abs().unflatten(-1, (len(q), -1)).movedim(-2, 0)  # [N, B, mixing]
        hidden = nn.functional.elu(((q * seen.active)[..., None] * w1).sum(0) + b1)
        return (w2.abs() * hidden).sum(-1) + b2[..., 0]  # type: ignore[no-any-return]


class Qmix(Vdn):
    """QMIX (Rashid et al. 2018): a monotonic mixture of the agents' Q-values, trained as one."""

    @dataclass(frozen=True, kw_only=True)
    class Config(Vdn.Config, CentralConfig):
        mixing: Width = 32
        """Width of the mixing network."""
        hyper: Width = 64
        """Width of the hypernetwork."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.mixer: nn.Module = Mixer(spec, config)
        self.target_mixer = Target(self.mixer)

    def loss(self, batch: Batch) -> Tensor:
        """Equation 6, with a double Q-target."""
        q, next_q = self.q_values(batch)
        q_tot, next_q_tot = self.mixer(q, batch), self.target_mixer(next_q, batch.next)  # [B]
        return self.td_loss(batch, q_tot, self.td_target(batch, next_q_tot))
