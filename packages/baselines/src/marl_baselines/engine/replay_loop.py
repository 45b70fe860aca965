"""The loop of every off-policy algorithm: act, update, step the environments, store."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.algorithms.off_policy import ReplayConfig
from marl_baselines.batch import Batch
from marl_baselines.config.schedule import changes
from marl_baselines.engine import phases
from marl_baselines.engine.metrics import Metrics
from marl_baselines.engine.priorities import Priorities
from marl_baselines.engine.replay import Places, Replay
from marl_baselines.engine.view import Step

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner


class ReplayLoop:
    def __init__(self, learner: "NeuralLearner") -> None:
        self.stack, self.layout, self.step = (stack := learner.stack), stack.layout, 0
        self.learner, self.config = learner, (config := stack.config_as(ReplayConfig))
        self.act_keys, self.replay_keys = learner.keys("acting"), learner.keys("replay")
        self.statistics, self.gamma = Metrics(learner), stack.option("gamma")
        runs, envs, agents = shape = len(stack.runs), config.envs, self.layout.agents
        room = config.last_step, len(changes(config.schedule))
        self.replay = Replay(self.layout, config.replay_size, runs, envs, stack.device, *room)
        self.priorities = Priorities(self.replay, learner) if config.prioritised else None
        hidden_state = torch.zeros(runs, agents, envs, learner.algorithm.hidden_size)
        self.hidden_state = learner.keep("hidden_state", hidden_state)
        self.action = learner.keep("action", torch.from_numpy(self.layout.no_actions(shape)))
        obs, flags = (
            np.zeros((*shape, self.layout.row_size), np.float32),
            np.zeros(shape[:2], np.bool_),
        )
        self._acting = stack.program(self._store_and_act, obs, obs[..., 0], flags, flags, obs)
        self._updating = stack.program(self._sample_and_update)

    def start(self, first: Step) -> None:
        rows = torch.tensor(first.rows, dtype=torch.float32, device=self.stack.device)
        if not self.step:
            self.learner.observer.observe(rows)
        self.replay.start_episodes(rows)
        self.statistics.earned.zero_()
        self.action.copy_(self._act(rows))  # [R, E, N, ...], played next
        self._host_action = self.action.cpu().numpy()

    def act(self) -> NDArray[Any]:
        return self._host_action

    def observe(self, step: Step) -> None:
        obs, reward, terminated, truncated, last_obs = self._acting.inputs
        obs[:], reward[:], terminated[:], truncated[:] = step[:4]
        last_obs[truncated] = step.last_rows
        self._acting.start()
        # A GPU runs the updates while the environments take their next step.
        before, self.step = self.step, self.step + self.config.envs
        for _ in range(self._updates_by(self.step) - self._updates_by(before)):
            self._updating.start()
        self._host_action = self._acting.result()

    def _updates_by(self, step: int) -> int:
        return max(0, step - self.config.warmup_steps) // self.config.update_interval

    def _act(self, obs: Tensor, first: Tensor | None = None) -> Tensor:
        """Take `obs` [R, E, N, W], and where [R, E] an episode begins: by default everywhere."""
        first = (obs.new_ones(obs.shape[:2], dtype=torch.bool) if first is None else first)[:, None]
        hidden_state = self.hidden_state * ~first[..., None]
        rows = self.learner.observer.without_state(obs).transpose(1, 2)
        seen = self.learner.observer.observation(rows, first, hidden_state)
        rng, step = self.act_keys.next(), self.replay.steps * self.config.envs
        action, hidden_state = self.learner.runs.call(phases.act, "act", rng, step, seen)
        self.hidden_state.copy_(hidden_state)
        if self.layout.turns:  # a waiting agent keeps the action of its last turn
            earlier = self.action.transpose(1, 2)
            action = self.learner.algorithm.actions.where(seen.extras["turn"], action, earlier)
        return action.transpose(1, 2).contiguous()  # type: ignore[no-any-return]

    def _store_and_act(
        self, obs: Tensor, reward: Tensor, terminated: Tensor, truncated: Tensor, last_obs: Tensor
    ) -> Tensor:
        self.learner.observer.observe(obs)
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

    def resume(self, step: int) -> None:
        self.step, self._host_action = step, self.action.cpu().numpy()
