"""The loop of every learner from rollouts: act for T steps, then update once from those."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.codec import TARGET
from marl_baselines.learners.collector import Collector
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.learners.tally import Tally
from marl_baselines.nn.program import Program

if TYPE_CHECKING:
    from marl_baselines.learners.rollouts.learner import RolloutLearner


class RolloutCollector(Collector):
    def __init__(self, learner: "RolloutLearner") -> None:
        self.learner, self.config = learner, learner.stack.config_as(RolloutConfig)
        super().__init__(learner.stack, **self.config.training_options)
        self.networks = networks = learner.networks
        self.keys, self.tally = networks.keys("acting"), Tally(networks, learner.update_metrics)
        (runs, envs, agents, size), length = self.envs.shape, self.config.rollout
        memory = torch.zeros(runs, agents, length + 1, envs, learner.memory_size)
        self.memory = networks.keep("memory", memory)

        # The host fills these in place, with time first.
        obs = np.zeros((length + 1, runs, envs, agents, size), np.float32)
        by_agent, flags = np.zeros(obs.shape[:4], np.int64), np.zeros(obs.shape[:3], np.bool_)
        examples = {
            "obs": obs,
            "label": by_agent,
            "action": by_agent[1:],
            "reward": obs[1:, ..., 0],
        }
        examples |= {"terminated": flags, "timed_out": flags, "step": np.zeros((), np.int64)}
        backend = self.stack.backend
        self._updating = Program(self._update, backend, *examples.values())
        self.arrays: dict[str, NDArray[Any]] = dict(
            zip(examples, self._updating.inputs, strict=True)
        )
        self._with_last = Program(self._update, backend, *examples.values(), obs[1:])
        self.arrays["last_obs"] = self._with_last.inputs[-1]
        self._acting = Program(self._act, backend, obs[0], flags[0], examples["step"])
        self._improving = Program(self._improve, backend)
        self._arrive(0, self.first_obs())
        networks.scaling.observe(torch.tensor(self.arrays["obs"][0], device=self.stack.device))

    def _arrive(self, t: int, obs: NDArray[Any]) -> None:
        self.arrays["obs"][t] = obs
        if TARGET in self.envs.vector.info:
            self.arrays["label"][t] = self.envs.vector.info[TARGET].reshape(obs.shape[:3])

    def advance(self, until: int) -> None:
        """The flags at index t say whether an episode ended just before observation t."""
        x, envs, length = self.arrays, self.config.envs, self.config.rollout
        seen, ended, step = self._acting.inputs
        while self.step < until:
            t = self.step // envs % length
            seen[:], ended[:], step[...] = (
                x["obs"][t],
                x["terminated"][t] | x["timed_out"][t],
                self.step,
            )
            self._acting.start()
            x["action"][t] = self._acting.result()
            obs, x["reward"][t], terminated, timed_out, last_obs = self.envs.step(x["action"][t])
            x["terminated"][t + 1], x["timed_out"][t + 1] = terminated, timed_out
            x["last_obs"][t, timed_out] = last_obs
            self._arrive(t + 1, obs)
            self.step += envs
            if t + 1 == length:
                self._learn()

    def _learn(self) -> None:
        self.arrays["step"][...], program = self.step, self._updating
        if self.arrays["timed_out"][1:].any() or self._some_agent_timed_out():
            program = self._with_last
            for theirs, ours in zip(program.inputs, self._updating.inputs, strict=False):
                theirs[...] = ours
        program.start()
        program.result()  # a GPU has now read the inputs
        for _ in range(self.learner.passes):
            self._improving.start()
        for name in ("obs", "label", "terminated", "timed_out"):
            self.arrays[name][0] = self.arrays[name][-1]

    def _some_agent_timed_out(self) -> bool:
        obs = self.arrays["obs"][1:]
        return self.team.masked and bool(obs[obs[..., -1] == 0][:, self.team.legal].any())

    def _act(self, obs: Tensor, ended: Tensor, step: Tensor) -> Tensor:
        t = (step // self.config.envs % self.config.rollout)[None]
        obs = self.networks.scaling(obs).transpose(1, 2)  # [R, N, E, D]
        memory = self.memory.index_select(2, t)[:, :, 0] * ~ended[:, None, :, None]
        action, memory = self.learner.act(obs, memory, self.keys.next(), step)
        memory = memory * obs[..., -1:] if self.team.masked else memory
        self.memory.index_copy_(2, t + 1, memory[:, :, None])
        return action.mT.contiguous()

    def _update(
        self,
        obs: Tensor,
        label: Tensor,
        action: Tensor,
        reward: Tensor,
        terminated: Tensor,
        timed_out: Tensor,
        step: Tensor,
        last_obs: Tensor | None = None,
    ) -> Tensor:
        ended = terminated | timed_out  # [T + 1, R, E]
        self.tally.count_steps(action, reward, ended[1:], step)
        self.networks.scaling.observe(obs[1:].transpose(0, 1).flatten(1, 2))
        self.networks.reward_scale.observe(reward.transpose(0, 1))
        by_agent = partial(torch.movedim, source=(0, 3), destination=(2, 1))
        reward = self.networks.reward_scale.times(by_agent(reward), -1)
        obs = by_agent(self.networks.scaling(obs))
        last_obs = None if last_obs is None else by_agent(self.networks.scaling(last_obs))
        fresh = by_agent(ended[..., None]).expand(obs.shape[:4])
        terminated, timed_out = (by_agent(x[1:, ..., None]) for x in (terminated, timed_out))
        present = torch.ones_like(obs[:, :, 1:, :, 0])
        if self.team.masked:
            present, stuck = obs[:, :, :-1, :, -1], obs[:, :, 1:, :, self.team.legal].sum(-1) == 0
            if last_obs is not None:
                # An agent that times out alone is valued as one that could act on.
                acting_on = torch.nn.functional.pad(obs[:, :, 1:, :, :-1], (0, 1), value=1.0)
                last_obs = torch.where(timed_out[..., None], last_obs, acting_on)
                stuck = last_obs[..., self.team.legal].sum(-1) == 0
                timed_out = timed_out | (~stuck & (obs[:, :, 1:, :, -1] == 0))
            terminated = terminated | stuck
            fresh = fresh | torch.nn.functional.pad(present == 0, (0, 0, 1, 0))
        played = by_agent(action), by_agent(label[:-1]), reward, present
        ends = terminated.expand(present.shape), timed_out, last_obs
        rollout = Rollout(obs, fresh, self.memory, *played, *ends, step)
        is_team = self.team.masked and self.learner.has_one_reward
        metrics = self.learner.update(rollout.as_a_team() if is_team else rollout)
        if not self.learner.passes:
            self.tally.count_update(metrics)
        self.memory[:, :, 0] = self.memory[:, :, -1].clone()
        return metrics

    def _improve(self) -> Tensor:
        self.tally.count_update(metrics := self.learner.improve())
        return metrics

    def metrics(self) -> list[dict[str, float]]:
        return self.tally.drain()

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.networks.kept.items()
        yield from ((f"rollout.{name}", torch.from_numpy(x)) for name, x in self.arrays.items())

    def restart(self, obs: NDArray[Any]) -> None:
        """The episodes under way are cut off as if their time were out."""
        x, t = self.arrays, self.step // self.config.envs % self.config.rollout
        cut = ~(x["terminated"][t] | x["timed_out"][t])
        x["last_obs"][t - 1, cut] = x["obs"][t, cut]
        self._arrive(t, obs)
        x["timed_out"][t] |= cut
