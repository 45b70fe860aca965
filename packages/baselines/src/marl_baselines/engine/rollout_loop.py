"""The loop of every on-policy algorithm: act for T steps, then update from those."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.batch import tree_map
from marl_baselines.engine import phases
from marl_baselines.engine.metrics import Metrics
from marl_baselines.engine.minibatches import Minibatches
from marl_baselines.engine.packing import Packing
from marl_baselines.engine.view import Step
from marl_baselines.envs.layout import WAITING

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner

OBS, LAST_OBS = ("obs", "narrow_obs"), ("last_obs", "narrow_last_obs")  # as `Packing` has rows


class RolloutLoop:
    def __init__(self, learner: "NeuralLearner") -> None:
        self.stack, self.layout, self.step = (stack := learner.stack), stack.layout, 0
        self.learner, self.config = learner, cast("Any", stack.config)
        self.act_keys, self.update_keys = learner.keys("acting"), stack.keys("updates")
        self.statistics, self.gamma = Metrics(learner), stack.option("gamma")
        runs, envs, agents = shape = len(stack.runs), self.config.envs, self.layout.agents
        # Entry t is the hidden state that step t - 1 left.
        length, size = self.config.rollout, learner.algorithm.hidden_size
        hidden_state = torch.zeros(runs, agents, length + 1, envs, size)
        self.hidden_state = learner.keep("hidden_state", hidden_state)

        # The host fills these in place, with time first.
        self.packing, flags = Packing(self.layout), np.zeros((length + 1, runs, envs), np.bool_)
        examples = {
            **dict(zip(OBS, self.packing.zeros(length + 1, *shape), strict=True)),
            **dict(zip(LAST_OBS, self.packing.zeros(length, *shape), strict=True)),
            "label": np.zeros((length + 1, *shape), np.int64),
            "action": self.layout.no_actions((length, *shape)),
            "reward": np.zeros((length, *shape), np.float32),
            "terminated": flags,
            "truncated": flags,
            "step": np.zeros((), np.int64),
        }
        self._learning = stack.program(self._learn, *examples.values())
        self.arrays = dict(zip(examples, self._learning.inputs, strict=True))
        self._acting = stack.program(
            self._act, *self.packing.zeros(*shape), flags[0], examples["step"]
        )
        self.minibatches = Minibatches(self)

    @property
    def t(self) -> int:
        """The index of the latest observation. Flags there say that an episode ended before it."""
        return int(self.step // self.config.envs % self.config.rollout)

    def _arrive(self, t: int, step: Step) -> None:
        self.packing.store([self.arrays[name][t] for name in OBS], ..., step.rows)
        if step.label is not None:
            self.arrays["label"][t] = step.label

    def start(self, first: Step) -> None:
        """The episodes under way are truncated."""
        x, t = self.arrays, self.t
        if not self.step:
            x["terminated"][0] = True
            self.learner.observer.observe(
                torch.tensor(first.rows, device=self.stack.device).float()
            )
        if not t:  # no rollout will count the end of these episodes
            self.statistics.earned.zero_()
        cut = ~(x["terminated"][t] | x["truncated"][t])
        for now, last in zip(OBS, LAST_OBS, strict=True):
            x[last][t - 1, cut] = x[now][t, cut]
        x["truncated"][t] |= cut
        self._arrive(t, first)

    def act(self) -> NDArray[Any]:
        x, t, (wide, narrow, first, step) = self.arrays, self.t, self._acting.inputs
        wide[:], narrow[:] = (x[name][t] for name in OBS)
        first[:], step[...] = x["terminated"][t] | x["truncated"][t], self.step
        self._acting.start()
        action = self._acting.result()
        if self.layout.turns:  # a waiting agent keeps the action of its last turn
            flag = self.layout.obs_size - 1 - narrow.shape[-1]
            waits = wide[..., flag] == WAITING
            action = np.where(
                waits if self.layout.discrete else waits[..., None], x["action"][t - 1], action
            )
        x["action"][t] = action
        return x["action"][t]  # type: ignore[no-any-return]

    def observe(self, step: Step) -> None:
        x, t = self.arrays, self.t
        x["reward"][t], x["terminated"][t + 1], x["truncated"][t + 1] = step[1:4]
        self.packing.store([x[name][t] for name in LAST_OBS], step.truncated, step.last_rows)
        self._arrive(t + 1, step)
        self.step += self.config.envs
        if t + 1 == self.config.rollout:
            x["step"][...] = self.step
            self._learning.start()
            self._learning.result()  # a GPU has now read the inputs
            self.minibatches.pass_over()
            for name in (*OBS, "label", "terminated", "truncated"):
                x[name][0] = x[name][-1]

    def _act(self, wide: Tensor, narrow: Tensor, first: Tensor, step: Tensor) -> Tensor:
        t, first = (step // self.config.envs % self.config.rollout)[None], first[:, None]
        hidden_state = self.hidden_state.index_select(2, t)[:, :, 0] * ~first[..., None]
        rows = self.learner.observer.without_state(self.packing.rows(wide, narrow))
        seen = self.learner.observer.observation(rows.transpose(1, 2), first, hidden_state)
        rng = self.act_keys.next()
        action, hidden_state = self.learner.runs.call(phases.act, "act", rng, step, seen)
        self.hidden_state.index_copy_(2, t + 1, hidden_state[:, :, None])
        return action.transpose(1, 2).contiguous()  # type: ignore[no-any-return]

    def _learn(
        self,
        wide: Tensor,
        narrow: Tensor,
        last_wide: Tensor,
        last_narrow: Tensor,
        label: Tensor,
        action: Tensor,
        reward: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        step: Tensor,
    ) -> Tensor:
        learner, ended = self.learner, terminated | truncated  # [T + 1, R, E]
        self.statistics.count_steps(action, reward, ended[1:], step)
        is_cut = truncated[1:, ..., None, None]
        reached = last_wide.where(is_cut, wide[1:]), last_narrow.where(is_cut, narrow[1:])
        obs = self.packing.rows(wide, narrow)
        learner.observer.observe(obs[1:].transpose(0, 1).flatten(1, 2))
        learner.reward_scale.observe(reward.transpose(0, 1))
        first = _by_agent(ended[:-1, ..., None])
        hidden_state = self.hidden_state[:, :, :-1] * ~first[..., None]
        seen = learner.observer.observation(_by_agent(obs[:-1]), first, hidden_state)
        if "target" in learner.spec.extras:
            seen.extras["target"] = _by_agent(label[:-1])
        rollout = learner.observer.batch(
            seen,
            _by_agent(self.packing.rows(*reached)),
            self.hidden_state[:, :, 1:].clone(),
            _by_agent(action),
            learner.reward_scale.times(_by_agent(reward), -1),
            _by_agent(terminated[1:, ..., None]),
            _by_agent(truncated[1:, ..., None]),
            reward.new_ones(()),
            self.gamma,
        )
        rng = self.update_keys.at(step)
        logged, rollout = learner.runs.call(phases.prepare, "prepare", rng, step, rollout)
        if self.minibatches.count == 1:
            logged |= learner.runs.call(phases.update, "update", rng, step, rollout)
        else:
            packed = (wide[:-1], narrow[:-1]), reached
            self.minibatches.fill(rollout, step, tree_map(_by_agent, packed))
        self.hidden_state[:, :, 0] = self.hidden_state[:, :, -1].clone()
        return self.statistics.count_update(logged)

    def metrics(self) -> list[dict[str, float]]:
        return self.statistics.drain()

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.learner.tensors()
        yield from ((f"rollout.{name}", torch.from_numpy(x)) for name, x in self.arrays.items())

    def resume(self, step: int) -> None:
        self.step = step


def _by_agent(x: Tensor) -> Tensor:
    """Map [T, R, E, N, ...] to [R, N, T, E, ...]."""
    return x.movedim((0, 3), (2, 1))
