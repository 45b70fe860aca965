"""Independent PPO (de Witt et al. 2020; Schulman et al. 2017), with normalised values.

    ratio = pi(a | o) / pi_old(a | o)        actor: maximise min(ratio A, clip(ratio) A) + entropy

A is the generalised advantage (Schulman et al. 2016): a lambda-return, less the value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.config.base import Count, Envs, Names, PerRun, Positive, Rate, Share, Weight
from marl_baselines.config.deep import Length, Widths
from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.learners.agents import Agents, TeamConfig, team_reward
from marl_baselines.learners.needs import Needs, Part
from marl_baselines.learners.networks import Annealing
from marl_baselines.learners.rollouts.learner import PolicyLearner, rollout_needs
from marl_baselines.learners.rollouts.minibatches import Minibatches
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import entropy_of
from marl_baselines.nn.batch import weighted_mean
from marl_baselines.nn.mlp import Mlp, one_hot
from marl_baselines.nn.network import Network, minimise_together
from marl_baselines.nn.scaling import RunningScale


@dataclass(frozen=True, kw_only=True)
class IppoConfig(TeamConfig, RolloutConfig):
    """IPPO (de Witt et al. 2020): PPO, with a critic that sees what its agent sees."""

    algorithm, learner, strategies = "ippo", f"{__name__}:Ippo", ("gumbel",)
    why_no_others = ": it can learn only from actions that its own policy drew"

    explore: Names = strategies
    """It samples from its own softmax."""
    steps: Count = 5_000_000
    eval_interval: Count = 250_000
    envs: Envs = 256
    rollout: Length = 16
    hidden: Widths = (128, 128)
    max_grad_norm: PerRun[Positive] = 0.5
    anneal: PerRun[Rate] = 0.1
    lr: PerRun[Rate] = 2e-3
    epochs: Annotated[int, Ge(1), Le(100)] = 2
    """Passes over each rollout."""
    minibatches: Annotated[int, Ge(1), Le(1_000)] = 4
    """Steps of Adam per pass. Each takes some of the environments, dealt out anew for each pass."""
    clip: PerRun[Positive] = 0.2
    """The change in an action's probability, as a share, beyond which it earns no more."""
    trace: PerRun[Share] = 0.9
    """The lambda of the advantages."""
    entropy: PerRun[Weight] = 0.02
    """Weight of the policy's entropy. It is annealed like the learning rate."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.envs % self.minibatches:
            raise UserError(
                f"envs must be a multiple of minibatches, {self.minibatches}, got {self.envs}"
            )


class Ippo(PolicyLearner):
    centred, anonymous = True, False
    update_metrics = ("critic_loss", "mean_value", "policy_entropy")

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config = config = stack.config_as(IppoConfig)
        self.agents = agents = Agents(self.networks, "actor")
        self.critic, self.memory_size = self.new_critic(), agents.memory_size
        # Rivals' returns lie far apart, and pooled statistics would drown each one's own spread.
        pools = stack.team.agents if config.reward == "own" else 1
        moments = torch.zeros(len(stack.runs), pools, 3)
        self.scale = RunningScale(self.networks.keep("moments", moments))
        self.gamma, self.trace, self.clip, self.entropy = (
            stack.option(name) for name in ("gamma", "trace", "clip", "entropy")
        )
        self.anneal, self.passes = Annealing(self.networks), config.epochs * config.minibatches
        scalars = dict.fromkeys(["old", "advantage", "target", "present", "goes_on"], 1)
        sizes = {"inputs": agents.size, "action": stack.team.actions, **scalars}
        shapes = {name: (config.rollout, size) for name, size in sizes.items()}
        shapes["first_memory"] = 1, self.memory_size
        self.minibatches = Minibatches(stack, config.epochs, config.minibatches, shapes)
        self.rollout_metrics = torch.zeros(len(stack.runs), 2, device=stack.device)

    @staticmethod
    def needs(config: IppoConfig, task: Task, team: Team) -> Needs:
        head, gru = Agents.parts(config, team)
        central = Part("hidden", 1, (team.agents * head.widths[0], *config.hidden), 1)
        needs = rollout_needs(config, task, team, [head, gru, head, central])
        passes = config.epochs * config.minibatches * config.steps // (config.envs * config.rollout)
        return replace(needs, activations=needs.activations // config.minibatches, updates=passes)

    def new_critic(self) -> Network[Mlp]:
        sizes = self.agents.size, *self.config.hidden, 1
        return self.networks.mlp("critic", self.agents.copies, sizes, "lr")

    def value(self, critic: Mlp, inputs: Tensor) -> Tensor:
        """Return normalised values [R, N, B]."""
        return critic(inputs)[..., 0]

    def logits(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.agents.remember(obs, memory)
        return self.agents.head.mlp(self.agents.inputs(obs, memory)), memory

    def advantages(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Return them and the returns, both [R, N, T, E]."""

        def value_of(obs: Tensor, memory: Tensor) -> Tensor:
            memory = self.agents.remember(obs, memory) * self.actions.present(obs)  # as in acting
            seen = obs.flatten(2, 3), memory.flatten(2, 3)
            normalised = self.value(self.critic.fast, self.agents.inputs(*seen))
            return self.scale.undone(normalised).view(obs.shape[:4])

        reward = rollout.reward
        if self.config.reward == "team":
            reward = team_reward(self.stack.team, reward)
        values = value_of(rollout.obs, rollout.recalled())
        after = rollout.values_after(values, value_of, rollout.memory[:, :, 1:])
        returns = rollout.returns(reward, after, self.gamma, self.trace[..., None])
        return returns - values[:, :, :-1], returns

    def update(self, rollout: Rollout) -> Tensor:
        """Work out what the `passes` of `improve` train on."""
        self.anneal(rollout.step)
        advantage, returns = self.advantages(rollout)
        mean = rollout.own_means if self.config.reward == "own" else rollout.mean
        self.scale.add(mean(returns), mean(returns.square()))
        centred = advantage - mean(advantage)[..., None, None]
        spread = mean(centred.square()).sqrt()[..., None, None]
        obs = rollout.obs[:, :, :-1]  # its scaling may have moved since acting
        memory = self.agents.remember(obs, rollout.recalled()[:, :, :-1]) * self.actions.present(
            obs
        )
        inputs = self.agents.inputs(obs.flatten(2, 3), memory.flatten(2, 3))
        action = one_hot(rollout.action.flatten(2), self.stack.team.actions)
        logs = self.agents.head.fast(inputs).mT.log_softmax(-2).mT
        self.minibatches.fill(
            rollout.step,
            inputs=inputs,
            action=action,
            old=(logs * action).sum(-1),
            advantage=centred / (spread + 1e-5),
            target=self.scale(returns.flatten(2)),
            present=rollout.present,
            goes_on=~rollout.fresh[:, :, :-1],
            first_memory=rollout.memory[:, :, 0],
        )
        entropy = entropy_of(logs).view_as(returns)
        return self.rollout_metrics.copy_(
            torch.cat([rollout.mean(returns), rollout.mean(entropy)], 1)
        )

    def improve(self) -> Tensor:
        batch = self.minibatches.next()
        first = batch["first_memory"]
        old, advantage, target, present, goes_on = (
            batch[name][..., 0] for name in ("old", "advantage", "target", "present", "goes_on")
        )
        inputs, bonus = batch["inputs"], self.entropy * self.agents.head.share

        def actor_loss(nets: Mapping[str, Any]) -> tuple[Tensor, Tensor]:
            obs = inputs[..., : self.stack.team.obs_size]
            memory = self.agents.unrolled(
                nets, obs, goes_on.unflatten(2, (-1, first.shape[2])), first
            )
            logs = nets["head"](self.agents.inputs(obs, memory)).mT.log_softmax(-2).mT
            ratio = ((logs * batch["action"]).sum(-1) - old).exp()
            clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
            gain = torch.minimum(ratio * advantage, clipped * advantage)
            losses = -(present * (gain + bonus * entropy_of(logs))).mean(-1)
            return losses, losses.detach()

        minimise_together(self.agents.networks, actor_loss)
        errors = self.critic.fit(lambda critic: self.value(critic, inputs) - target, present)
        return torch.cat([weighted_mean(errors.square(), present), self.rollout_metrics], dim=1)
