"""Independent Q-learning (Tampuu et al. 2017), with double Q-targets (van Hasselt et al. 2016).

y_i = r_i + gamma Q'_i(o'_i, argmax Q_i(o'_i))        loss = (Q_i(o_i, a_i) - y_i)^2
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from marl_baselines.algorithms.off_policy import Lookahead, OffPolicy, OneRateConfig
from marl_baselines.batch import Batch
from marl_baselines.config.base import Fraction, OnlyWith, PerRun, Positive, Rate
from marl_baselines.config.neural import BatchSize, Length, TeamConfig, Widths
from marl_baselines.networks import AgentNetwork, Target
from marl_baselines.spec import EnvSpec

OUTPUT_GAIN = 0.01  # so that the initial Q-values do not drown a rare reward


class Iql(OffPolicy):
    """Independent deep Q-learning (Tampuu et al. 2017): each agent learns as if it were alone."""

    @dataclass(frozen=True, kw_only=True)
    class Config(OneRateConfig, TeamConfig):
        takes_actions, takes_turns = ("discrete", "multi-discrete"), True
        refused = (
            (
                "gumbel",
                "Q-values are no logits, and their softmax is all but uniform; try boltzmann",
            ),
            *(
                (f"autoregressive{order}", "an agent's best action never depends on the others'")
                for order in ("", "-random", "-gibbs")
            ),
        )

        hidden: Widths = (128, 128)
        layer_norm: bool = True
        max_grad_norm: PerRun[Positive] = 10.0
        anneal: PerRun[Rate] = 0.1
        epsilon_end: PerRun[Fraction] = 0.05
        temperature_start: PerRun[Positive] = 0.03
        temperature_end: PerRun[Positive] = 0.003
        batch_size: BatchSize = 512
        lookahead: Lookahead = 3
        lr: PerRun[Rate] = 3e-3
        cut_traces: bool = True
        """End an n-step target before an action that is not greedy (Watkins 1989), so that it
        values the greedy policy and not the one that explored."""
        sequence: Annotated[Length, OnlyWith("recurrent")] = 8
        """The length of the sequences over which a recurrent network is unrolled."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, spec.n_actions, output_gain=OUTPUT_GAIN)
        self.target_actor = Target(self.actor)

    def q_values(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each agent's Q(o, a), and its double Q-estimate of the next value, both [N, B]."""
        q = self.actor(batch, dropout_masks=self.strategy.dropout_masks(batch))
        with torch.no_grad():
            best = self.actions.greedy(self.logits(batch.next))
            next_q = self.actions.value(self.target_actor(batch.next), best)
        return self.actions.value(q, batch.action), next_q

    def td_loss(self, batch: Batch, q: Tensor, target: Tensor) -> Tensor:
        """Return the mean squared TD error, which is also logged and ranks transitions for PER."""
        self.td_errors = q - target
        loss = batch.mean(self.td_errors.square())
        self.log(critic_loss=loss, mean_q=batch.mean(target))
        return loss

    def loss(self, batch: Batch) -> Tensor:
        q, next_q = self.q_values(batch)
        return self.td_loss(batch, q, self.td_target(batch, next_q))

    def transitions(self, steps: Batch) -> Batch:
        """Cut each n-step target before the first joint action that is no longer greedy."""
        if self.config.cut_traces and self.config.lookahead > 1:
            later = steps.at(slice(1, None))
            with torch.no_grad():
                best = self.actions.greedy(self.logits(later))
            explores = later.active & self.actions.differ(later.action, best)
            cut = torch.nn.functional.pad(explores, (0, 0, 0, 1))
            steps = steps.replace(truncated=steps.truncated | cut)
        return super().transitions(steps)
