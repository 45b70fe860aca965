"""The loop of every learner with a replay: act, update, step the environments, store."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.learners.collector import Collector
from marl_baselines.learners.networks import Annealing
from marl_baselines.learners.replay.memory import Places, Replay
from marl_baselines.learners.replay.priorities import Priorities
from marl_baselines.learners.tally import Tally
from marl_baselines.nn.backend import in_memory
from marl_baselines.nn.batch import Window
from marl_baselines.nn.program import Program

if TYPE_CHECKING:
    from marl_baselines.learners.replay.learner import ReplayLearner


class ReplayCollector(Collector):
    """Drives a learner's `act` and `update`, on scaled observations and rewards."""

    def __init__(self, learner: "ReplayLearner") -> None:
        super().__init__(learner.stack)
        self.learner, networks = learner, learner.networks
        self.networks, self.config, self.scaling = networks, networks.config, networks.scaling
        self.act_keys, self.replay_keys = networks.keys("acting"), networks.keys("replay")
        self.tally, self.anneal = Tally(networks, learner.update_metrics), Annealing(networks)
        first_obs = self._on_device(self.first_obs())  # [R, E, N, D]
        self.scaling.observe(first_obs)
        self.replay = Replay(self.team, self.config.replay_size, first_obs, self.config.last_step)
        self.priorities = Priorities(self.replay, networks) if self.config.prioritised else None
        self.action = networks.keep("action", self._choose(first_obs))  # [R, E, N], played next
        self._host_action = self.action.cpu().numpy()

        obs, flags = np.zeros(first_obs.shape, np.float32), np.zeros(first_obs.shape[:2], np.bool_)
        backend = self.stack.backend
        self._acting = Program(self._store_and_act, backend, obs, obs[..., 0], flags, flags, obs)
        self._updating = Program(self._sample_and_update, backend)

    def advance(self, until: int) -> None:
        obs, reward, terminated, timed_out, last_obs = self._acting.inputs
        while self.step < until:
            obs[:], reward[:], terminated[:], timed_out[:], lasts = self.envs.step(
                self._host_action
            )
            last_obs[timed_out] = lasts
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

    def _choose(self, obs: Tensor) -> Tensor:
        rng, obs = self.act_keys.next(), self.scaling(obs).transpose(1, 2)  # [R, N, E, D]
        step = self.replay.steps[0] * self.config.envs
        uniform = self.learner.actions.uniform(obs, rng)
        chosen = self.learner.act(obs, step, rng)  # [R, N, E]
        return (
            torch.where(step < self.config.warmup_steps, uniform, chosen)
            .transpose(1, 2)
            .contiguous()
        )

    def _store_and_act(
        self, obs: Tensor, reward: Tensor, terminated: Tensor, timed_out: Tensor, last_obs: Tensor
    ) -> Tensor:
        self.scaling.observe(obs)
        self.networks.reward_scale.observe(reward)
        self.replay.add(self.action, reward, obs, last_obs, terminated, timed_out)
        if self.priorities is not None:
            self.priorities.add()
        step = self.replay.steps * self.config.envs
        ended = terminated | timed_out
        self.tally.count_steps(self.action[None], reward[None], ended[None], step)
        self.learner.forget(ended)
        action = self._choose(obs)
        self.action.copy_(action)
        return action

    def _sample_and_update(self) -> Tensor:
        step, rng = self.replay.steps[0] * self.config.envs, self.replay_keys.next()
        self.anneal(step)
        size = -(-self.config.batch_size // self.learner.sequence)
        length = self.learner.sequence + self.config.lookahead - 1
        if self.priorities is None:
            window = self._window(self.replay.draw(size, rng), length)
            metrics, _ = self.learner.update(window, step)
        else:
            places, weights = self.priorities.draw(size, rng)
            window = self._window(places, length)
            metrics, errors = self.learner.update(window.weighted(weights), step)
            self.priorities.update(places, window.mean_size(errors))
        self.tally.count_update(metrics)
        return metrics

    def _window(self, places: Places, length: int) -> Window:
        window = self.replay.window(places, length)
        steps = window.steps
        obs, next_obs = (
            in_memory(self.scaling(x.transpose(1, 2)).permute(0, 2, 3, 1)).mT
            for x in (steps.obs, steps.next_obs)
        )
        reward = self.networks.reward_scale.times(steps.reward, -1)
        return window._replace(steps=steps._replace(obs=obs, next_obs=next_obs, reward=reward))

    def metrics(self) -> list[dict[str, float]]:
        return self.tally.drain()

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.networks.kept.items()
        yield from self.replay.tensors()

    def restart(self, obs: NDArray[Any]) -> None:
        self.replay.start_episodes(first_obs := self._on_device(obs))
        self.tally.earned.zero_()
        self.learner.forget(torch.ones_like(self.tally.earned, dtype=torch.bool))
        self.action.copy_(self._choose(first_obs))

    def resume(self, step: int, env_state: Any) -> None:
        super().resume(step, env_state)
        self._host_action = self.action.cpu().numpy()
