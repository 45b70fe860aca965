"""CommNet (Sukhbaatar, Szlam and Fergus 2016). All agents share one network.

    h0 = encode(o), c0 = 0      h(k+1) = f_k(hk, ck, h0)      c(k+1) = mean of the others' h(k+1)

The last h gives the policy and a baseline, which REINFORCE trains. A recurrent network makes one
hop per step, so that its c is a step old. The silent control has c = 0.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.config.base import Names, PerRun, Positive, Rate, ScheduleEnd, Weight
from marl_baselines.config.deep import Widths
from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.schedule import progress
from marl_baselines.learners.needs import Needs
from marl_baselines.learners.rollouts.learner import PolicyLearner, parts_of, rollout_needs
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import entropy_of, taken
from marl_baselines.nn.layers import Layers, Net, Shape, mean_of_others, tanh


@dataclass(frozen=True, kw_only=True)
class CommNetConfig(RolloutConfig):
    """CommNet (Sukhbaatar et al. 2016): agents hear the mean of the others' hidden states."""

    algorithm, learner, strategies = "commnet", f"{__name__}:CommNet", ("gumbel",)
    cooperative = True

    explore: Names = strategies
    """It samples from its own softmax."""
    hidden: Widths = (32,)
    """Widths of the layers of one hop. The last is that of the hidden state."""
    lr: PerRun[Rate] = 0.01
    communicate: bool = True
    """Without it, this is the silent control."""
    cell: Literal["mlp", "rnn", "lstm"] = "mlp"
    """A recurrent one makes one hop per step."""
    hops: Annotated[int, Ge(1), Le(16)] = 2
    """Of `mlp`. There is an exchange between each two, so one hop is silent."""
    radius: Annotated[int, Ge(0)] | None = None
    """Hear only those within so many cells along both axes."""
    activation: Literal["tanh", "relu"] = "tanh"
    """After each layer of a hop."""
    encoder_spread: Positive = 0.5
    """Standard deviation of the encoder's first weights."""
    supervised: bool = False
    """Learn the environment's target actions, in place of REINFORCE."""
    team_reward: bool = False
    """Learn from the mean reward of all agents, as the paper does, and not each from its own."""
    bootstrap: bool = True
    """Let the baseline stand for the rewards after a time-out, and after the rollout's end."""
    baseline_weight: PerRun[Weight] = 0.03
    """Of the baseline's squared error."""
    centre: bool = True
    """Take the batch's mean out of the advantages, while the baseline has yet to learn it."""
    logit_penalty: PerRun[Weight] = 3e-3
    """Weight of the mean squared logit. Unlike entropy, it brings back a policy that is stuck."""
    entropy: PerRun[Weight] = 0.02
    """Weight of the policy's entropy at step 0. It falls linearly."""
    entropy_steps: ScheduleEnd = None
    """The step at which it reaches 0. By default, the last."""

    @property
    def entropy_last_step(self) -> int:
        return self.entropy_steps or self.steps

    def scheduled(self) -> Self:
        return replace(self, entropy_steps=self.entropy_last_step)


def shapes_of(config: CommNetConfig, team: Team) -> dict[str, Shape]:
    width, gain = config.hidden[-1], 2**0.5 if config.activation == "relu" else 1.0
    outputs = list(config.hidden)
    outputs[-1] *= 4 if config.cell == "lstm" else 1
    shapes = {"encode": Shape(team.features, width, config.encoder_spread)}
    for hop in range(config.hops if config.cell == "mlp" else 1):
        # Before the first hop, h is h0 and c is 0.
        inputs = [width if config.cell == "mlp" and hop == 0 else 3 * width, *config.hidden[:-1]]
        for layer, (size, out) in enumerate(zip(inputs, outputs, strict=True)):
            shapes[f"{hop}.{layer}"] = Shape(size, out, gain * size**-0.5)
    return shapes | {"heads": Shape(width, team.actions + 1, 0.01)}


class CommNet(PolicyLearner):
    update_metrics = ("actor_loss",)

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config = config = stack.config_as(CommNetConfig)
        self.network = self.networks.layers("commnet", shapes_of(config, stack.team))
        self.width = config.hidden[-1]
        # With a recurrent cell: 1 if the agent was there on the step before, its h, an LSTM's cell.
        self.memory_size = 1 + self.width * ["mlp", "rnn", "lstm"].index(config.cell)
        self.activation = torch.relu if config.activation == "relu" else tanh
        self.others = 1 - torch.eye(stack.team.agents, device=stack.device)
        self.position = torch.tensor(stack.team.declared.get("position", ()), device=stack.device)
        self.logit_penalty = stack.option("logit_penalty")[..., None]
        self.gamma = stack.option("gamma")
        self.entropy, self.entropy_steps, self.baseline_weight = (
            stack.option(x)[..., None] for x in ("entropy", "entropy_last_step", "baseline_weight")
        )

    @property
    def has_one_reward(self) -> bool:
        return super().has_one_reward or self.config.team_reward

    @staticmethod
    def needs(config: CommNetConfig, task: Task, team: Team) -> Needs:
        if config.radius is not None and "position" not in team.declared:
            raise UserError(
                f"radius needs the agents' places, and {task.name} declares no position"
            )
        if config.supervised and not (team.declared.get("targets") and task.is_native()):
            raise UserError(f"supervised learning needs targets, and {task.name} declares none")
        return rollout_needs(config, task, team, parts_of(shapes_of(config, team), team))

    def heard(self, h: Tensor, obs: Tensor, speaks: Tensor) -> Tensor:
        """Return c [R, N, ..., H]: the mean h of the others who speak, or 0 if there is none."""
        if not self.config.communicate:
            return torch.zeros_like(h)
        if self.config.radius is None:
            return mean_of_others(h, speaks)
        scaling, shape = self.networks.scaling, (len(obs), *[1] * (obs.dim() - 3), -1, 2)
        centre, factor = (
            x.index_select(-1, self.position).view(shape) for x in (scaling.centre, scaling.factor)
        )
        places = (obs.index_select(-1, self.position).movedim(1, -2) / factor + centre).round()
        near = (places[..., None, :] - places[..., None, :, :]).abs().amax(-1) <= self.config.radius
        links = near * self.others * speaks.movedim(1, -2).mT  # [R, ..., N, N]
        return (links @ h.movedim(1, -2) / links.sum(-1, keepdim=True).clamp(min=1)).movedim(-2, 1)

    def hop(self, net: Net, hop: int, *inputs: Tensor) -> Tensor:
        """Apply f, but for its last activation."""
        x = net(f"{hop}.0", *inputs)
        for layer in range(1, len(self.config.hidden)):
            x = net(f"{hop}.{layer}", self.activation(x))
        return x

    def forward(self, net: Net, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits with the baseline after them, [R, N, ..., A + 1], and the memory."""
        # The flags after the features are nearly constant, and would let Adam saturate every unit.
        first = net("encode", obs[..., : self.stack.team.features])
        present = self.actions.present(obs)
        if self.config.cell == "mlp":
            h = self.activation(self.hop(net, 0, first))
            for hop in range(1, self.config.hops):
                h = self.activation(self.hop(net, hop, h, self.heard(h, obs, present), first))
            return net("heads", h), present
        was_there, h, cell = memory.tensor_split([1, 1 + self.width], dim=-1)
        x = self.hop(net, 0, h, self.heard(h, obs, was_there * present), first)
        if self.config.cell == "lstm":
            write, forget, read, new = x.chunk(4, dim=-1)
            cell = forget.sigmoid() * cell + write.sigmoid() * tanh(new)
        h = read.sigmoid() * tanh(cell) if self.config.cell == "lstm" else self.activation(x)
        return net("heads", h), torch.cat([present, h, cell], dim=-1)

    def logits(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs, memory = self.forward(self.network.mlp.opened(), obs, memory)
        return self.actions.legal_only(outputs[..., :-1], obs), memory

    def returns(self, rollout: Rollout) -> Tensor:
        """Return the rewards to go. The baseline stands in for what lies beyond the rollout."""
        reward = rollout.reward
        after = torch.zeros_like(reward)
        if self.config.team_reward:
            reward = reward.mean(1, keepdim=True).expand_as(reward)
        if self.config.bootstrap:
            net, memories = self.network.mlp.opened(), rollout.memory[:, :, 1:]

            def baseline(obs: Tensor, memory: Tensor) -> Tensor:
                return self.forward(net, obs, memory)[0][..., -1]

            last = baseline(rollout.obs[:, :, -1:], rollout.recalled()[:, :, -1:])
            after = rollout.values_after(last.expand(rollout.fresh.shape), baseline, memories)
        return rollout.returns(reward, after, self.gamma, 1.0)

    def update(self, rollout: Rollout) -> Tensor:
        obs, steps = rollout.obs[:, :, :-1], rollout.action.shape[2]
        returns = self.returns(rollout)
        bonus = self.entropy * (1 - progress(rollout.step, self.entropy_steps))

        def loss(layers: Layers) -> Tensor:
            net = layers.opened()
            if self.config.cell == "mlp":
                outputs = self.forward(net, obs, rollout.memory)[0]
            else:
                outputs, _ = rollout.unroll(
                    lambda t, memory: self.forward(net, obs[:, :, t], memory),
                    rollout.memory[:, :, 0],
                    steps,
                )
            logs = self.actions.legal_only(outputs[..., :-1], obs).log_softmax(-1)
            if self.config.supervised:
                return rollout.mean(-taken(logs, rollout.label))
            error = returns - outputs[..., -1]
            advantage = error - self.config.centre * rollout.mean(error)[..., None, None]
            reinforce = -taken(logs, rollout.action) * advantage.detach()
            entropy, size = entropy_of(logs), outputs[..., :-1].square().mean(-1)
            regularisers = self.logit_penalty * size - bonus * entropy
            return rollout.mean(reinforce + self.baseline_weight * error.square() + regularisers)

        return self.network.minimise(loss)
