"""The loop of a network that a whole crowd shares, which learns from each step at once."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine import phases
from marl_baselines.engine.one_run import Phase
from marl_baselines.engine.online_loop import OnlineCollector
from marl_baselines.engine.program import Program
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.runs import Alone, Stacked

if TYPE_CHECKING:
    from marl_baselines.engine.learner import NeuralLearner

CHUNK = 2_048  # agents whose observations, as floats, fit in a core's cache
GRAIN = 256  # the last chunk is rounded up to this, so that it has few sizes


class CrowdActor:
    """Acts for a crowd, a chunk at a time: as floats, a million observations take gigabytes."""

    def __init__(
        self, learner: "NeuralLearner", group: Alone | Stacked, runs: slice, act: Any, phase: Phase
    ) -> None:
        self.learner, self.group, self.runs, self.act, self.phase = learner, group, runs, act, phase
        self.programs: dict[int, Program] = {}  # by the size of the chunk

    def _act(self, rows: Tensor, keys: Tensor, step: Tensor) -> Tensor:
        first, hidden_state = rows.new_zeros((), dtype=torch.bool), rows[:, None, :, :0].float()
        seen = self.learner.observer.observation(rows[:, None], first, hidden_state, self.runs)
        return self.group(self.act, self.phase, keys, step, seen)[0][:, 0]  # type: ignore[no-any-return]

    def actions(self, obs: NDArray[Any], rng: RunRng, step: int, used: int) -> NDArray[np.int64]:
        """Map `obs` [R, slots, D] to [R, slots]. Those after the first `used` may get 0."""
        keys, actions = rng.keys().cpu().numpy(), np.zeros(obs.shape[:2], np.int64)
        for start in range(0, used, CHUNK):
            chunk = obs[:, start : min(start + CHUNK, -(-used // GRAIN) * GRAIN)]
            if (size := chunk.shape[1]) not in self.programs:
                self.programs[size] = self.learner.stack.program(self._act, chunk, keys, keys)
            rows, chunk_keys, steps = (program := self.programs[size]).inputs
            rows[:], chunk_keys[:], steps[:] = chunk, keys + (start << 32), step
            program.start()
            actions[:, start : start + size] = program.result()
        return actions

    def __call__(self, rows: Tensor, rng: RunRng) -> Tensor:
        obs = rows.transpose(1, 2).flatten(1, 2).cpu().numpy()
        actions = torch.from_numpy(self.actions(obs, rng, 0, obs.shape[1]))
        return actions.unflatten(1, (rows.shape[2], -1)).mT  # type: ignore[no-any-return]

    def hidden(self) -> list[Tensor]:
        return []


class CrowdLoop(OnlineCollector):
    def __init__(self, learner: "NeuralLearner") -> None:
        self.learner, self.logged = learner, learner.stack.needs.logged
        super().__init__(stack := learner.stack, {}, self.logged)
        self.act_keys, self.sample_keys = stack.keys("acting"), stack.keys("samples")
        self.actors = [
            CrowdActor(learner, group, runs, phases.act, "act")
            for runs, group in learner.runs.groups
        ]
        self.gamma, self._updating = stack.option("gamma"), None

    def learn(self) -> None:
        runs = len(self.obs)
        obs, alive = self.obs.reshape(runs, -1, self.layout.obs_size), self.alive.reshape(runs, -1)
        used, rng = (
            alive.shape[1] - int(np.flip(alive.any(0)).argmax()),
            self.act_keys.ahead(self.step),
        )
        actions = np.concatenate(
            [x.actions(obs[x.runs], rng[x.runs], self.step, used) for x in self.actors]
        )
        outcome = self.play(actions.reshape(self.alive.shape))
        reached, lives = outcome.obs, self.alive & ~outcome.terminated[..., None]
        if len(outcome.last_obs):  # the next episode's first observation is not what followed
            reached = reached.copy()
            reached[outcome.truncated] = outcome.last_obs
            lives[outcome.truncated] = outcome.last_obs.any(-1)
        at = np.arange(runs)[:, None], self._sample(alive)
        reward, lives = outcome.reward.reshape(alive.shape), lives.reshape(alive.shape)
        batch = [x[at] for x in (obs, actions, reward, reached.reshape(obs.shape), lives)]
        batch.append(np.array(self.step))
        program: Program = self._updating or self.stack.program(self._update, *batch)
        for array, values in zip(program.inputs, batch, strict=True):
            array[...] = values
        program.start()
        for name, values in zip(self.logged, program.result().T, strict=True):
            self.sums[name] += values
        self._updating = program  # type: ignore[assignment]

    def _sample(self, alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Draw [R, B] of those who acted, with replacement."""
        living = [np.flatnonzero(run) if run.any() else np.zeros(1, np.int64) for run in alive]
        counts = torch.tensor([[len(slots)] for slots in living], device=self.stack.device)
        size = self.learner.algorithm.config.batch_size
        drawn = self.sample_keys.ahead(self.step).integers(counts, (size,)).cpu().numpy()
        return np.array([slots[ranks] for slots, ranks in zip(living, drawn, strict=True)])

    def _update(
        self,
        obs: Tensor,
        action: Tensor,
        reward: Tensor,
        reached: Tensor,
        lives: Tensor,
        step: Tensor,
    ) -> Tensor:
        learner, never = self.learner, lives.new_zeros(())
        learner.scaling.observe(obs[:, :, None].float())
        learner.reward_scale.observe(reward)
        reward = learner.reward_scale.times(reward, -1).float()[:, None]
        hidden_state = reward[..., None][..., :0]
        seen = learner.observer.observation(obs[:, None], never, hidden_state)
        following = reached[:, None], hidden_state, action[:, None], reward, ~lives[:, None], never
        batch = learner.observer.batch(seen, *following, torch.ones_like(reward), self.gamma)
        rng = self.sample_keys.at(-1 - step)
        logged = learner.runs.call(phases.update, "update", rng, step, batch)
        return torch.stack([logged[name] for name in self.logged], dim=1)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        yield from self.learner.tensors()
        yield from super().tensors()
