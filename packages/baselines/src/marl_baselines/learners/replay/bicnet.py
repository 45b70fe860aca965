"""BiCNet (Peng et al. 2017): actor and critic are bidirectional GRUs along the list of agents.

All agents share them. Q_i depends on every agent's action, and the actor climbs the sum of all Q_i,
so each action gets the gradients of all. The controls replace the GRUs by a dense layer, or by
CommNet's mean.
"""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from marl_baselines.config.base import Count, Envs, Names, PerRun, Positive, Rate, Steps, Weight
from marl_baselines.config.deep import BatchSize, Width
from marl_baselines.config.replay import ContinuousConfig, ReplayConfig, ReplaySize
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.mixture import Mixture, Mode
from marl_baselines.learners.needs import Needs
from marl_baselines.learners.replay.learner import Learned, ReplayLearner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import Choices, mean_square
from marl_baselines.nn.batch import Batch, Window
from marl_baselines.nn.layers import Layers, Net, Shape, gru_shapes, mean_of_others
from marl_baselines.nn.rng import RunRng


@dataclass(frozen=True, kw_only=True)
class BicNetConfig(ContinuousConfig):
    """BiCNet (Peng et al. 2017): one actor and one critic, recurrent along the agents."""

    algorithm, learner = "bicnet", f"{__name__}:BicNet"
    strategies = ("ou", "gaussian", "epsilon", "central-epsilon")
    cooperative = True

    explore: Names = ("ou",)
    envs: Envs = 64
    hidden: tuple[Width, Width] = (32, 64)
    """The widths of the GRUs, and of the layer after them."""
    channel: Literal["gru", "mean", "none"] = "gru"
    """How agents hear each other. `mean` is the CommNet control, and `none` the independent one."""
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


def shapes_of(config: BicNetConfig, inputs: int, outputs: int) -> dict[str, Shape]:
    width, last = config.hidden
    mixing = {
        "gru": gru_shapes("forth", width, width) | gru_shapes("back", width, width),
        "mean": {"mix": Shape(2 * width, 2 * width)},
        "none": {"mix": Shape(width, 2 * width)},
    }[config.channel]
    ends = {"join": Shape(2 * width + inputs, last), "out": Shape(last, outputs, 0.01)}
    return {"embed": Shape(inputs, width), **mixing, **ends}


def along_agents(net: Net, x: Tensor, present: Tensor) -> list[Tensor]:
    """Run the GRUs forth and back over the agents. An absent one passes the state on untouched."""
    # Both directions go side by side, as twice the runs.
    gates = torch.cat([net("forth input", x), net("back input", x).flip(1)]).unbind(1)
    both = net.stacked("both state", "forth state", "back state")
    state, states = torch.zeros_like(torch.cat([x[:, 0]] * 2)), []
    for gate, there in zip(gates, torch.cat([present, present.flip(1)]).unbind(1), strict=True):
        state = state.lerp(both.gru_from("both", gate, state), there)
        states.append(state)
    forth, back = torch.stack(states, dim=1).chunk(2)
    return [forth, back.flip(1)]


@dataclass(frozen=True, eq=False)
class TeamNet:
    """An actor, or with actions a critic: from [R, N, B, D] to [R, N, B, outputs]."""

    layers: Layers
    channel: str
    actions: Choices

    def __getitem__(self, runs: slice) -> "TeamNet":
        return replace(self, layers=self.layers[runs])

    def __call__(self, obs: Tensor, *actions: Tensor) -> Tensor:
        net, present = self.layers.opened(), self.actions.present(obs)
        inputs = torch.cat([obs, *actions], dim=-1)
        x = net("embed", inputs).relu()
        if self.channel == "gru":
            mixed = along_agents(net, x, present)
        elif self.channel == "mean":
            mixed = [net("mix", x, mean_of_others(x, present)).relu()]
        else:
            mixed = [net("mix", x).relu()]
        outputs = net("out", net("join", *mixed, inputs).relu())
        return outputs if actions else self.actions.legal_only(outputs, obs)


class BicNet(ReplayLearner):
    anonymous = True

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        config, team, networks = stack.config_as(BicNetConfig), stack.team, self.networks
        self.channel, seen = config.channel, team.obs_size
        self.actor = networks.layers(
            "actor", shapes_of(config, seen, team.actions), rate="actor_lr"
        )
        self.critic = networks.layers(
            "critic", shapes_of(config, seen + team.actions, 1), rate="critic_lr"
        )
        self.target_actor = self.target("actor", self.actor)
        self.target_critic = self.target("critic", self.critic)
        self.logit_penalty = stack.option("logit_penalty")
        self.strategy = Mixture(stack.strategies, networks)

    @classmethod
    def needs(cls, config: ReplayConfig, task: Task, team: Team) -> Needs:
        if not team.continuous:
            raise UserError(
                f"bicnet needs continuous actions, and {task.name} has none; try commnet"
            )
        return super().needs(config, task, team)

    def net(self, layers: Layers) -> TeamNet:
        return TeamNet(layers, self.channel, self.actions)

    def act(self, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.strategy.act(self.net(self.actor.mlp), obs, step, rng)  # type: ignore[arg-type]

    def actor_loss(self, actor: Layers, batch: Batch) -> Tensor:
        """No action is detached."""
        outputs = self.net(actor)(batch.obs)
        q = self.net(self.critic.fast)(batch.obs, outputs.tanh())[..., 0]
        return batch.mean(self.logit_penalty * mean_square(outputs) - q)

    def update(self, window: Window, step: Tensor) -> Learned:
        batch = self.transitions(window)
        next_action = self.net(self.target_actor)(batch.next_obs).tanh()
        next_q = self.net(self.target_critic)(batch.next_obs, next_action)[..., 0]
        target = self.td_target(batch, next_q)
        weights = batch.present / self.stack.team.agents
        errors = self.critic.fit(
            lambda critic: self.net(critic)(batch.obs, batch.action)[..., 0] - target, weights
        )
        actor_loss = self.actor.minimise(lambda actor: self.actor_loss(actor, batch))
        self.move_targets()
        means = [batch.mean(errors.square()), actor_loss, batch.mean(target)]
        return Learned(torch.cat(means, dim=1), errors)

    def modes(self) -> list[Mode]:
        modes = self.strategy.modes(self.net(self.actor.mlp))  # type: ignore[arg-type]
        return [mode._replace(alone=self.channel == "none") for mode in modes]
