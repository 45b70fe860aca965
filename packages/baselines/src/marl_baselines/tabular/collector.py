"""The loop of every tabular learner: choose, step the environments, record, learn."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.config.tabular import TabularConfig
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.stack import Stack
from marl_baselines.errors import UserError
from marl_baselines.jit import bind
from marl_baselines.seeding import derive_first
from marl_baselines.tabular import play
from marl_baselines.tabular.coins import CoinBlocks
from marl_baselines.tabular.seats import Learn, Seats, rule_of
from marl_baselines.tabular.steps import STEP, Floats, Shared

SMALL_GAME = 9  # joint actions of two agents, up to which each action has its own metrics


class TabularCollector(Collector):
    def __init__(self, stack: Stack, shared: Shared) -> None:
        super().__init__(stack)
        self.shared, self.config = shared, stack.config
        layout, runs = stack.layout, len(stack.runs)
        assert layout.numbering is not None
        slots = runs * self.config.envs
        obs = np.array(self.first_obs(), np.float32, order="C").reshape(slots, layout.agents, -1)
        flags = np.zeros(slots, np.bool_)
        self.seen = play.Seen(obs, np.zeros(obs.shape[:2]), flags, flags.copy(), obs.copy())
        self.openings = layout.numbering.of(obs[:: self.config.envs])  # [R, N]
        self.actions = np.zeros((slots, layout.agents), np.int64)
        steps = np.zeros((layout.agents, slots), STEP)
        steps["run"], steps["seat"] = np.arange(slots) // self.config.envs, np.c_[: layout.agents]

        self.is_small = layout.agents <= 2 and layout.actions**2 <= SMALL_GAME
        joint_actions = self.is_small * layout.actions**layout.agents
        self.counts = np.zeros((runs, play.JOINT_ACTIONS + joint_actions))
        self.earned = np.zeros(slots)
        keys = np.array(derive_first(stack.seeds, "acting"), np.uint64)
        now = np.zeros(1, np.int64)
        self.kept: dict[str, Any] = shared._asdict() | {"obs": obs, "keys": keys.view(np.int64)}
        self.kept |= {"now": now, "counts": self.counts, "earned": self.earned}
        self.learners = list(self._rules(steps))
        self.q_tables = [table for name, table in self.kept.items() if name.startswith("q.")]
        self.earlier = [table.copy() for table in self.q_tables]  # at the last evaluation
        self.kept |= {f"earlier.{at}": table for at, table in enumerate(self.earlier)}

        self.coins = CoinBlocks(stack)
        acting = (steps, self.actions, shared, obs, layout.numbering, self.coins.heads, keys, now)
        self._choose = bind(play.choose, *acting)
        paid = 1 if layout.shared_reward else layout.agents
        recording = (
            steps,
            self.seen,
            shared.strategy,
            layout.numbering,
            paid,
            layout.has_one_reward,
        )
        self._record = bind(play.record, *recording, self.earned, self.counts)

    def _rules(self, steps: Any) -> Iterator[Learn]:
        own = [run.config for run in self.stack.runs]
        config = self.stack.config_as(TabularConfig)
        other, agents = config.other(), self.stack.layout.agents
        sides: list[tuple[Any, slice]] = [(own, slice(0, agents if other is config else 1))]
        if other is not config and other is not None:
            sides.append(([other] * len(own), slice(1, agents)))
        common = self.stack.seeds, self.stack.task, self.shared, steps, self.kept
        for configs, seats in sides:
            yield rule_of(configs[0]).start(Seats(configs, seats, *common))

    def train(self, until: int) -> None:
        obs, reward, terminated, truncated, last_obs = self.seen
        step_envs, block, envs = self.envs.vector.step, self.coins.rounds, self.config.envs
        for now in range(self.step // envs, -(-until // envs)):
            if now % block == 0:
                self.coins.toss(now)
            self._checked(self._choose)
            obs[...], reward[...], terminated[...], truncated[...], lasts = step_envs(self.actions)
            if len(lasts):
                last_obs[truncated] = lasts
            self._checked(self._record)
            for learn in self.learners:
                learn()
            self.step += envs

    def _checked(self, call: Learn) -> None:
        try:
            call()
        except ValueError as error:
            raise UserError(
                f"{self.stack.task.name} gave an observation that no table holds: {error}"
            ) from None

    def metrics(self) -> list[dict[str, float]]:
        runs, layout = len(self.stack.runs), self.stack.layout
        with np.errstate(invalid="ignore"):  # NaN where there was nothing to count
            columns = {"train_return": self.counts[:, play.RETURNS] / self.counts[:, play.EPISODES]}
            played = self.counts[:, play.JOINT_ACTIONS :].T
            played = played / played.sum(0)
        for now, then in zip(self.q_tables, self.earlier, strict=True):
            change = np.abs(now - then).reshape(runs, -1).max(1)
            columns["q_change"] = np.maximum(change, columns.get("q_change", 0))
            then[:] = now
            # A greedy value would pass over a NaN, and the run would not count as failed.
            self.shared.value.reshape(runs, -1)[~np.isfinite(change)] = np.nan
        if self.is_small:
            joint = product("012"[: layout.actions], repeat=layout.agents)
            columns |= zip(
                (f"played_{'_'.join(actions)}" for actions in joint), played, strict=True
            )
            opening = self._at_opening(self.shared.strategy)
            for agent, action in product(range(layout.agents), range(layout.actions - 1)):
                columns[f"agent_{agent}_plays_{action}"] = opening[:, agent, action]
        self.counts[:] = 0
        by_run = np.stack(list(columns.values()), axis=1).tolist()
        return [dict(zip(columns, values, strict=True)) for values in by_run]

    def _at_opening(self, table: Floats) -> Floats:
        """Return the rows [R, N, ...] of each run's very first observation."""
        by_agent = table.reshape(self.openings.size, -1, *table.shape[1:])
        rows = by_agent[np.arange(self.openings.size), self.openings.ravel()]
        return rows.reshape(*self.openings.shape, -1)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        return ((name, torch.from_numpy(array)) for name, array in self.kept.items())

    def restart(self, obs: NDArray[Any]) -> None:
        self.seen.obs[:], self.earned[:] = obs.reshape(self.seen.obs.shape), 0

    def resume(self, step: int, env_state: Any) -> None:
        super().resume(step, env_state)
        self.kept["now"][0] = step // self.config.envs  # a step that failed had been counted
        self.coins.toss(step // self.config.envs)
