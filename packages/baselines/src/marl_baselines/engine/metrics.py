"""What training was like between two evaluations. It is counted on the device, with no reads."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from marl_baselines.engine.view import pays_team_by_turns
from marl_baselines.errors import UserError
from marl_baselines.runs.metrics import TYPES

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner

OWN_COLUMNS = ("train_return", "action_entropy", "rewarded_share", "first_reward_step")
IN_REWARD_UNITS = ("mean_q", "mean_value")  # losses stay as they were minimised
MOST_BINS = 65_521  # a prime; larger joint action spaces are folded into so many bins


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if (
            name in TYPES
            or name in OWN_COLUMNS
            or name.startswith(("return_agent_", "return_team_"))
        ):
            raise UserError(f"{name} is a column of metrics.csv already; log it by another name")


class Metrics:
    def __init__(self, learner: "NeuralLearner") -> None:
        stack = learner.stack
        self.layout, self.names = stack.layout, stack.needs.logged
        runs, envs, layout = len(stack.runs), stack.config.envs, stack.layout
        bins = min(layout.actions**layout.agents, MOST_BINS) if layout.discrete else 1
        digits = [pow(layout.actions, agent, bins) for agent in range(layout.agents)]
        powers = [float(name in IN_REWARD_UNITS) for name in self.names]
        self.powers = torch.tensor(powers, device=stack.device)
        self._counts = cache(lambda some: self.powers.new_tensor([x in some for x in self.names]))
        self.counts_once = layout.shared_reward or pays_team_by_turns(stack)
        self.reward_scale = learner.reward_scale
        self.place_values = torch.tensor(digits, device=stack.device)

        def zeros(name: str, *shape: int) -> Tensor:
            return learner.keep(f"metrics.{name}", torch.zeros(runs, *shape, dtype=torch.float64))

        self.earned = zeros("earned", envs)  # in the episodes under way
        self.first_reward = zeros("first_reward")  # its step, or 0
        self.steps = zeros("steps", 3)  # returns of ended episodes, their number, rewarded steps
        self.joint_actions = zeros("joint_actions", bins)
        self.updates = zeros("updates", 2, len(self.names))  # each metric's sum and count

    def count_steps(self, action: Tensor, reward: Tensor, ended: Tensor, step: Tensor) -> None:
        """Take `action` and `reward` [T, R, E, N], `ended` [T, R, E], and the steps made by now."""
        paid = reward[..., 0] if self.counts_once else reward.sum(-1)
        so_far = self.earned + paid.double().cumsum(0)  # [T, R, E]
        times = torch.arange(1, len(ended) + 1, device=ended.device)[:, None, None]
        last_end = (ended * times).amax(0, keepdim=True)
        closed = (so_far * (times == last_end)).sum(0)  # by the episodes that have ended
        rewarded = (reward > 0).any(-1)
        counted = [closed.sum(-1), ended.sum((0, 2)), rewarded.sum((0, 2))]
        self.steps.add_(torch.stack([count.double() for count in counted], dim=-1))
        self.earned.copy_(so_far[-1] - closed)
        ago = (rewarded * (len(ended) + 1 - times)).amax((0, 2))  # 0 for never
        first = step - (ago - 1) * ended.shape[2]
        self.first_reward.add_(((self.first_reward == 0) & (ago > 0)) * first)
        action = action if self.layout.discrete else action[..., 0].long()  # all in one bin
        joint = (action * self.place_values).sum(-1) % self.joint_actions.shape[1]
        joint = joint.transpose(0, 1).flatten(1)
        self.joint_actions.scatter_add_(1, joint, torch.ones_like(joint, dtype=torch.float64))

    def count_update(self, logged: Mapping[str, Tensor]) -> Tensor:
        """Take in what an update has logged, [R] for some of the names. Returns [R, names]."""
        absent = self.powers.new_zeros(len(self.updates))
        values = torch.stack([absent, *(logged.get(x, absent) for x in self.names)], dim=1)[:, 1:]
        self.updates[:, 0].add_(self.reward_scale.times(values, self.powers))
        self.updates[:, 1].add_(self._counts(tuple(logged)))
        return values

    def drain(self) -> list[dict[str, float]]:
        """Return each run's metrics, NaN where there was nothing to count, and start anew."""
        returns, episodes, rewarded = self.steps.T
        steps = self.joint_actions.sum(1)
        columns = {
            "train_return": returns / episodes,
            **dict(zip(self.names, (self.updates[:, 0] / self.updates[:, 1]).T, strict=True)),
            "action_entropy": torch.special.entr(self.joint_actions / steps[:, None]).sum(1),
            "rewarded_share": rewarded / steps,
            "first_reward_step": self.first_reward.where(self.first_reward > 0, torch.nan),
        }
        if not self.layout.discrete:
            del columns["action_entropy"]
        by_run = torch.stack(list(columns.values()), dim=1).tolist()
        for counts in (self.steps, self.joint_actions, self.updates):
            counts.zero_()
        return [dict(zip(columns, values, strict=True)) for values in by_run]
