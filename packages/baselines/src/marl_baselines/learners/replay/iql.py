"""Independent Q-learning (Tampuu et al. 2017), with double Q-targets (van Hasselt et al. 2016).

    y = r + gamma Q'(o', argmax Q(o'))        loss = (Q(o, a) - y)^2

VDN and QMIX differ in `mixed`, which here leaves each agent's value by itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from marl_baselines.config.base import OnlyWith, PerRun, Positive, Rate, Share
from marl_baselines.config.deep import BatchSize, Length, Widths
from marl_baselines.config.replay import Lookahead, ReplayConfig
from marl_baselines.envs.team import Team
from marl_baselines.exploration.mixture import Mixture, Mode
from marl_baselines.learners.agents import Agents, Remembering, TeamConfig, team_reward
from marl_baselines.learners.needs import Part
from marl_baselines.learners.replay.learner import Learned, ReplayLearner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import taken
from marl_baselines.nn.batch import Batch, Window
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.network import minimise_together
from marl_baselines.nn.rng import RunRng

BURN_IN = 0.25  # of a sequence that starts within an episode: it only fills the memory


@dataclass(frozen=True, kw_only=True)
class IqlConfig(TeamConfig, ReplayConfig):
    """Independent deep Q-learning (Tampuu et al. 2017): each agent learns as if it were alone."""

    algorithm, learner = "iql", f"{__name__}:Iql"
    refused = (
        ("gumbel", "Q-values are no logits, and their softmax is all but uniform; try boltzmann"),
        *(
            (f"autoregressive{order}", "an agent's best action never depends on the others' here")
            for order in ("", "-random", "-gibbs")
        ),
    )

    hidden: Widths = (128, 128)
    max_grad_norm: PerRun[Positive] = 10.0
    anneal: PerRun[Rate] = 0.1
    epsilon_end: PerRun[Share] = 0.05
    temperature_start: PerRun[Positive] = 0.03
    temperature_end: PerRun[Positive] = 0.003
    batch_size: BatchSize = 512
    lookahead: Lookahead = 3
    cut_traces: bool = True
    """End a target of several steps before an action that is not greedy (Watkins 1989), so that
    it values the greedy policy and not the one that explored."""
    lr: PerRun[Rate] = 3e-3
    """Adam's rate."""
    sequence: Annotated[Length, OnlyWith("recurrent")] = 8
    """With `recurrent`, an update takes its transitions in runs of so many steps."""

    @property
    def actor_lr(self) -> float:
        """The rate of any networks that a strategy has."""
        return self.lr


class Iql(ReplayLearner):
    update_metrics = ("critic_loss", "mean_q")

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config, self.team = stack.config_as(IqlConfig), stack.team
        self.sequence = self.config.sequence if self.config.recurrent else 1
        self.agents = Agents(self.networks, "q")
        self.trained = dict(self.agents.networks)
        self.targets: dict[str, Any] = {"head": self.target("q", self.agents.head)}
        self.strategy = Mixture(stack.strategies, self.networks)
        self.noise = [self.networks.keys(use) for use in ("masks", "strategy")]
        shape = len(stack.runs), self.team.agents, self.config.envs, self.agents.memory_size
        self.memory = self.networks.keep("memory", torch.zeros(shape))

    @classmethod
    def parts(cls, config: Any, team: Team) -> list[Part]:
        return Agents.parts(config, team)

    def mixed(self, nets: Mapping[str, Any], q: Tensor, obs: Tensor) -> Tensor:
        """Return the values [R, N or 1, B] that are trained, from the agents' own [R, N, B]."""
        return q

    def paid(self, steps: Batch) -> Batch:
        if self.config.reward == "own":
            return steps
        return steps._replace(reward=team_reward(self.team, steps.reward))

    def act(self, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        memory = self.agents.remember(obs, self.memory)
        self.memory.copy_(memory * self.actions.present(obs))
        return self.strategy.act(self.agents.head.mlp, self.agents.inputs(obs, memory), step, rng)

    def forget(self, ended: Tensor) -> None:
        super().forget(ended)
        self.memory.mul_(~ended[:, None, :, None])

    def recalled(self, nets: Mapping[str, Any], window: Window) -> Window:
        """Replace observations by the agents' inputs. A memory starts empty, as in DRQN."""
        steps, follows, _ = window
        was_there = steps.present.unflatten(2, follows.shape[2:]).roll(1, dims=2) > 0
        empty = steps.obs.new_zeros(*steps.obs.shape[:2], follows.shape[3], self.agents.memory_size)
        memory = self.agents.unrolled(nets, steps.obs, follows & was_there, empty)
        after = self.agents.remember(steps.next_obs, memory.detach())
        times = torch.arange(follows.shape[2], device=follows.device)[:, None]
        saw_start = (~follows & (times > 0)).cumsum(2) > 0
        counts = saw_start | (times >= int(BURN_IN * self.sequence))
        steps = steps._replace(
            obs=self.agents.inputs(steps.obs, memory),
            next_obs=self.agents.inputs(steps.next_obs, after),
            present=steps.present * counts.flatten(2),
        )
        return window._replace(steps=steps)

    def on_policy(self, window: Window) -> Window:
        """Cut each n-step target before the first joint action that is no longer greedy."""
        if not self.config.cut_traces or self.lookahead == 1:
            return window
        size = window.follows.shape[-1]
        obs, action = window.steps.obs[:, :, size:].detach(), window.steps.action[:, :, size:]
        is_greedy = taken(action, self.agents.head.fast(obs).argmax(-1))
        explores = (self.actions.present(obs)[..., 0] > is_greedy).any(1, keepdim=True)
        cut = torch.nn.functional.pad(explores, (0, size))
        return window._replace(cut=cut if window.cut is None else cut | window.cut)

    def update(self, window: Window, step: Tensor) -> Learned:
        mask_rng, strategy_rng = [keys.next() for keys in self.noise]

        def loss(nets: Mapping[str, Any]) -> tuple[Tensor, tuple[Learned, Tensor]]:
            recalled = self.on_policy(self.recalled(nets, window))
            batch = self.transitions(recalled._replace(steps=self.paid(recalled.steps)))
            after = batch.next_obs.detach()
            best = self.agents.head.fast(after).argmax(-1)
            next_q = self.mixed(self.targets, taken(self.targets["head"](after), best), after)
            target = self.td_target(batch, next_q)
            masks = self.strategy.masks(self.agents.head.mlp, batch.obs.detach(), mask_rng)
            q = (nets["head"](batch.obs, masks) * batch.action).sum(-1)
            errors = self.mixed(nets, q, batch.obs) - target
            losses = batch.mean(errors.square())
            metrics = torch.cat([losses.detach(), batch.mean(target)], dim=1)
            return losses, (Learned(metrics, errors.detach()), batch.obs.detach())

        learned, inputs = minimise_together(self.trained, loss)
        batch = window.steps.span(0, inputs.shape[2])._replace(obs=inputs)
        self.strategy.learn(OwnValue(batch, self.agents.head.fast), strategy_rng)
        self.move_targets()
        return learned

    def modes(self) -> list[Mode]:
        return [self._with_inputs(mode) for mode in self.strategy.modes(self.agents.head.mlp)]

    def _with_inputs(self, mode: Mode) -> Mode:
        def act(obs: Tensor, memory: Tensor, rng: RunRng) -> tuple[Tensor, Tensor]:
            memory = self.agents.remember(obs, memory, mode.runs)
            return mode.act(self.agents.inputs(obs, memory), rng), memory

        policy = Remembering(act, self.agents.memory_size, self.actions.present)
        alone = mode.alone and not self.config.recurrent
        return mode._replace(act=policy, reset=policy.reset, alone=alone)


@dataclass(frozen=True, eq=False)
class OwnValue:
    """The `Objective` for a strategy's own networks: name the action of the highest Q-value."""

    batch: Batch
    q: Mlp

    def loss(self, logits: Tensor, rng: RunRng, first_agent: int = 0) -> Tensor:
        agents = slice(first_agent, first_agent + logits.shape[1])
        best = self.q(self.batch.obs)[:, agents].argmax(-1)
        return -self.batch.own_means(taken(logits.log_softmax(-1), best), agents)

    def of(self, runs: slice) -> "OwnValue":
        return OwnValue(self.batch.of(runs), self.q[runs])
