"""The loop of every off-policy algorithm: act, update, step the environments, store."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.algorithms.off_policy import ReplayConfig
from marl_baselines.batch import Batch
from marl_baselines.engine import phases
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.metrics import Metrics
from marl_baselines.engine.priorities import Priorities
from marl_baselines.engine.replay import Places, Replay

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner


class ReplayLoop(Collector):
    def __init__(self, learner: "NeuralLearner") -> None:
        super().__init__(stack := learner.stack)
        self.learner, self.config = learner, (config := stack.config_as(ReplayConfig))
        self.act_keys, self.replay_keys = learner.keys("acting"), learner.keys("replay")
        self.statistics, self.gamma = Metrics(learner), stack.option("gamma")
        first_obs = self._on_device(self.first_obs())  # [R, E, N, D]
        learner.scaling.observe(first_obs)
        self.replay = Replay(self.layout, config.replay_size, first_obs, config.last_step)
        self.priorities = Priorities(self.replay, learner) if config.prioritised else None
        shape = len(stack.runs), self.layout.agents, config.envs, learner.algorithm.hidden_size
        self.hidden_state = learner.keep("hidden_state", torch.zeros(shape))
        self.action = learner.keep("action", self._act(first_obs))  # [R, E, N], played next
        self._host_action = self.action.cpu().numpy()
        obs, flags = np.zeros(first_obs.shape, np.float32), np.zeros(first_obs.shape[:2], np.bool_)
        self._acting = stack.program(self._store_and_act, obs, obs[..., 0], flags, flags, obs)
        self._updating = stack.program(self._sample_and_update)

    def advance(self, until: int) -> None:
        obs, reward, terminated, truncated, last_obs = self._acting.inputs
        while self.step < until:
            obs[:], reward[:], terminated[:], truncated[:], lasts = self.envs.step(
                self._host_action
            )
            last_obs[truncated] = lasts
            self._acting.start()
            # A GPU runs the updates while the environments take their next step.
            before, self.step = self.step, self.step + self.config.envs
            for _ in range(self._updates_by(self.step) - self._updates_by(before)):
                self._updating.start()
            self._host_action = self._acting.result()

    def _updates_by(self, step: int) -> int:
        return max(0, step - self.config.warmup_steps) // self.config.update_interval

    def _on_device(self, obs: NDArray[Any]) -> Tensor:
        return torch.tensor(obs, dtype=torch.float32, device=self.stack.device)

    def _act(self, obs: Tensor, first: Tensor | None = None) -> Tensor:
        """Take `obs` [R, E, N, D], and where [R, E] an episode begins: by default everywhere."""
        first = (obs.new_ones(obs.shape[:2], dtype=torch.bool) if first is None else first)[:, None]
        hidden_state = self.hidden_state * ~first[..., None]
        seen = self.learner.observer.observation(obs.transpose(1, 2), first, hidden_state)
        rng, step = self.act_keys.next(), self.replay.steps * self.config.envs
        action, hidden_state = self.learner.runs.call(phases.act, "act", rng, step, seen)
        self.hidden_state.copy_(hidden_state)
        return action.transpose(1, 2).contiguous()  # type: ignore[no-any-return]

    def _store_and_act(
        self, obs: Tensor, reward: Tensor, terminated: Tensor, truncated: Tensor, last_obs: Tensor
    ) -> Tensor:
        self.learner.scaling.observe(obs)
        self.learner.reward_scale.observe(reward)
        self.replay.add(self.action, reward, obs, last_obs, terminated, truncated)
        if self.priorities is not None:
            self.priorities.add()
        step, ended = self.replay.steps * self.config.envs, terminated | truncated
        self.statistics.count_steps(self.action[None], reward[None], ended[None], step)
        self.action.copy_(action := self._act(obs, ended))
        return action

    def _sample_and_update(self) -> Tensor:
        step, rng = self.replay.steps * self.config.envs, self.replay_keys.next()
        size = -(-self.config.batch_size // self.learner.algorithm.sequence)
        if self.priorities is None:
            places, weights = self.replay.draw(size, rng), None
        else:
            places, weights = self.priorities.draw(size, rng)
        steps = self.steps(places, weights)
        logged, errors = self.learner.runs.call(phases.learn, "update", rng, step, steps)
        if self.priorities is not None:
            self.priorities.update(places, errors)
        return self.statistics.count_update(logged)

    def steps(self, places: Places, weights: Tensor | None = None) -> Batch:
        """Return the sequences [R, N, T, B] that start at some places, with their weights."""
        learner = self.learner
        window = self.replay.window(places, learner.algorithm.sequence + self.config.lookahead - 1)
        zeros = window.obs.new_zeros(()).expand(*window.reward.shape, learner.algorithm.hidden_size)
        return learner.observer.batch(
            learner.observer.observation(window.obs, window.first, zeros),
            window.next_obs,
            zeros,
            window.action,
            learner.reward_scale.times(window.reward, -1),
            window.terminated,
            window.truncated,
            window.stored if weights is None else window.stored * weights[:, None, None],
            self.gamma,
        )

    def metrics(self) -> list[dict[str, float]]:
        return self.statistics.drain()

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.learner.tensors()
        yield from self.replay.tensors()

    def restart(self, obs: NDArray[Any]) -> None:
        self.replay.start_episodes(first_obs := self._on_device(obs))
        self.statistics.earned.zero_()
        self.action.copy_(self._act(first_obs))

    def resume(self, step: int, env_state: Any) -> None:
        super().resume(step, env_state)
        self._host_action = self.action.cpu().numpy()
