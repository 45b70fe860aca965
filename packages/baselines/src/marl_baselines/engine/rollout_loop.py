"""The loop of every on-policy algorithm: act for T steps, then update from those."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.batch import Batch, tree_map
from marl_baselines.engine import phases
from marl_baselines.engine.backend import in_memory
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.metrics import Metrics
from marl_baselines.envs.codec import TARGET

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner


class RolloutLoop(Collector):
    def __init__(self, learner: "NeuralLearner") -> None:
        self.learner, stack = learner, learner.stack
        self.config = cast("Any", stack.config)
        super().__init__(stack, **self.config.training_options)
        self.act_keys, self.update_keys = learner.keys("acting"), stack.keys("updates")
        self.statistics, self.gamma = Metrics(learner), stack.option("gamma")
        (runs, envs, agents, size), length = self.envs.shape, self.config.rollout
        # Entry t is the hidden state that step t - 1 left.
        shape = runs, agents, length + 1, envs, learner.algorithm.hidden_size
        self.hidden_state = learner.keep("hidden_state", torch.zeros(shape))

        # The host fills these in place, with time first.
        obs = np.zeros((length + 1, runs, envs, agents, size), np.float32)
        by_agent, flags = np.zeros(obs.shape[:4], np.int64), np.zeros(obs.shape[:3], np.bool_)
        steering = np.zeros((*by_agent[1:].shape, self.layout.actions), np.float32)
        examples = {
            "obs": obs,
            "last_obs": obs[1:],
            "label": by_agent,
            "action": steering if self.layout.continuous else by_agent[1:],
            "reward": obs[1:, ..., 0],
            "terminated": flags,
            "truncated": flags,
            "step": np.zeros((), np.int64),
        }
        self._learning = stack.program(self._learn, *examples.values())
        self.arrays = dict(zip(examples, self._learning.inputs, strict=True))
        self._acting = stack.program(self._act, obs[0], flags[0], examples["step"])
        self.minibatches = Minibatches(self)
        self.arrays["terminated"][0] = True
        self._arrive(0, self.first_obs())
        learner.scaling.observe(torch.tensor(self.arrays["obs"][0], device=stack.device))

    def _arrive(self, t: int, obs: NDArray[Any]) -> None:
        self.arrays["obs"][t] = obs
        if TARGET in self.envs.vector.info:
            self.arrays["label"][t] = self.envs.vector.info[TARGET].reshape(obs.shape[:3])

    def advance(self, until: int) -> None:
        """The flags at index t say whether an episode ended just before observation t."""
        x, envs, length = self.arrays, self.config.envs, self.config.rollout
        seen, first, step = self._acting.inputs
        while self.step < until:
            t = self.step // envs % length
            seen[:], first[:] = x["obs"][t], x["terminated"][t] | x["truncated"][t]
            step[...] = self.step
            self._acting.start()
            x["action"][t] = self._acting.result()
            obs, x["reward"][t], terminated, truncated, last_obs = self.envs.step(x["action"][t])
            x["terminated"][t + 1], x["truncated"][t + 1] = terminated, truncated
            x["last_obs"][t, truncated] = last_obs
            self._arrive(t + 1, obs)
            self.step += envs
            if t + 1 == length:
                x["step"][...] = self.step
                self._learning.start()
                self._learning.result()  # a GPU has now read the inputs
                self.minibatches.pass_over()
                for name in ("obs", "label", "terminated", "truncated"):
                    x[name][0] = x[name][-1]

    def _act(self, obs: Tensor, first: Tensor, step: Tensor) -> Tensor:
        t, first = (step // self.config.envs % self.config.rollout)[None], first[:, None]
        hidden_state = self.hidden_state.index_select(2, t)[:, :, 0] * ~first[..., None]
        seen = self.learner.observer.observation(obs.transpose(1, 2), first, hidden_state)
        rng = self.act_keys.next()
        action, hidden_state = self.learner.runs.call(phases.act, "act", rng, step, seen)
        self.hidden_state.index_copy_(2, t + 1, hidden_state[:, :, None])
        return action.transpose(1, 2).contiguous()  # type: ignore[no-any-return]

    def _learn(
        self,
        obs: Tensor,
        last_obs: Tensor,
        label: Tensor,
        action: Tensor,
        reward: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        step: Tensor,
    ) -> Tensor:
        learner, ended = self.learner, terminated | truncated  # [T + 1, R, E]
        self.statistics.count_steps(action, reward, ended[1:], step)
        learner.scaling.observe(obs[1:].transpose(0, 1).flatten(1, 2))
        learner.reward_scale.observe(reward.transpose(0, 1))
        first = _by_agent(ended[:-1, ..., None])
        hidden_state = self.hidden_state[:, :, :-1] * ~first[..., None]
        seen = learner.observer.observation(_by_agent(obs[:-1]), first, hidden_state)
        if "target" in learner.spec.extras:
            seen.extras["target"] = _by_agent(label[:-1])
        rollout = learner.observer.batch(
            seen,
            _by_agent(torch.where(truncated[1:, ..., None, None], last_obs, obs[1:])),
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
            self.minibatches.fill(rollout, step)
        self.hidden_state[:, :, 0] = self.hidden_state[:, :, -1].clone()
        return self.statistics.count_update(logged)

    def metrics(self) -> list[dict[str, float]]:
        return self.statistics.drain()

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.learner.tensors()
        yield from ((f"rollout.{name}", torch.from_numpy(x)) for name, x in self.arrays.items())

    def restart(self, obs: NDArray[Any]) -> None:
        """The episodes under way are truncated."""
        x, t = self.arrays, self.step // self.config.envs % self.config.rollout
        cut = ~(x["terminated"][t] | x["truncated"][t])
        x["last_obs"][t - 1, cut] = x["obs"][t, cut]
        self._arrive(t, obs)
        x["truncated"][t] |= cut


def _by_agent(x: Tensor) -> Tensor:
    """Map [T, R, E, N, ...] to [R, N, T, E, ...]."""
    return x.movedim((0, 3), (2, 1))


class Minibatches:
    """A rollout, kept for several updates. All of those are over before a checkpoint is saved."""

    def __init__(self, loop: RolloutLoop) -> None:
        stack, self.loop = loop.stack, loop
        self.epochs, parts = (getattr(stack.config, x, 1) for x in ("epochs", "minibatches"))
        self.count, self.keys = self.epochs * parts, stack.keys("minibatches")
        shape = len(stack.runs), self.count, stack.config.envs // parts
        self.order = torch.zeros(shape, dtype=torch.int64, device=stack.device)
        self.turn = torch.zeros(1, dtype=torch.int64, device=stack.device)
        self.step = torch.zeros((), dtype=torch.int64, device=stack.device)
        self.rollout: Batch | None = None  # with the environments last
        self._updating = stack.program(self._update)

    def fill(self, rollout: Batch, step: Tensor) -> None:
        """Keep a rollout, and shuffle its environments anew for each epoch."""
        rollout = rollout.map(lambda x: x.movedim(2, -1).movedim(2, -1))  # [R, N, ..., T, E]
        if self.rollout is None:
            self.rollout = rollout.map(lambda x: x.new_zeros(x.shape))
        tree_map(Tensor.copy_, self.rollout, rollout)
        lots = self.keys.at(step).uniform((self.epochs, self.loop.config.envs))
        self.order.copy_(lots.argsort(stable=True).view_as(self.order))
        self.step.copy_(step)
        self.turn.zero_()

    def pass_over(self) -> None:
        for _ in range(self.count if self.count > 1 else 0):
            self._updating.start()

    def _update(self) -> Tensor:
        assert self.rollout is not None
        envs = self.order.index_select(1, self.turn)[:, 0]  # [R, E / minibatches]

        def chosen(x: Tensor) -> Tensor:
            index = envs.view(len(envs), *[1] * (x.dim() - 2), -1).expand(*x.shape[:-1], -1)
            return in_memory(x.gather(-1, index)).movedim((-2, -1), (2, 3))

        rng, batch = self.keys.at(-self.step * self.count - self.turn), self.rollout.map(chosen)
        logged = self.loop.learner.runs.call(phases.update, "update", rng, self.step, batch)
        self.turn.add_(1)
        return self.loop.statistics.count_update(logged)
