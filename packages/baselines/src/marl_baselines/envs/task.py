"""An environment with its options, and the best way to run many of it."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from marl_baselines.envs.adapters import Adapter, CrowdAdapter, Rows, TupleAdapter, ZooAdapter
from marl_baselines.envs.codec import Codec
from marl_baselines.envs.team import Team
from marl_baselines.envs.vectors import LoopedVector, NativeVector, Vector
from marl_baselines.errors import UserError
from marl_baselines.experiment import described

SECONDS_PER_SHARD = 0.002  # of stepping, below which a worker's messages cost what it saves


def _any_actions(team: Team, rows: Rows) -> Any:
    """Return legal actions for observations [..., N, D]."""
    if team.continuous:
        return np.zeros((*rows.shape[:-1], team.actions))
    return rows[..., team.legal].argmax(-1) if team.masked else np.zeros(rows.shape[:-1], int)


def _check_rewards(rewards: Any, agents: int) -> None:
    if np.size(rewards) not in (1, agents) or not np.isfinite(np.asarray(rewards, float)).all():
        raise UserError(f"expected 1 or {agents} finite rewards, got {rewards!r:.100}")


@dataclass(frozen=True)
class Task:
    """It can be sent to another process."""

    name: str  # with its version, even if the user named none
    source: EnvSpec | Callable[..., Any]  # from Gymnasium's registry, or a PettingZoo factory
    options: Mapping[str, Any]

    def single(self, **more: Any) -> Adapter:
        with self._explained():
            if not isinstance(self.source, EnvSpec):
                return ZooAdapter(self.source(**{**self.options, **more}))
            bare = replace(self.source, order_enforce=False, disable_env_checker=True)
            env = gymnasium.make(bare, **{**self.options, **more})
            return (CrowdAdapter if env.metadata.get("crowd") else TupleAdapter)(env)

    def codec(self) -> Codec:
        """Make the environment once, which checks its options and its spaces."""
        if self.is_native():
            with closing(self._native(1)) as native:
                return native.codec
        adapter = self.single()
        adapter.env.close()
        return adapter.codec

    def tried_team(self) -> Team:
        """The same, but play a step too, so that its mistakes show before anything is written."""
        if self.is_native():
            return self.codec().team
        with closing((adapter := self.single()).env):
            team = adapter.codec.team
            try:
                rewards = adapter.step(_any_actions(team, adapter.reset(0)))[1]
                _check_rewards(rewards, team.agents)
            except UserError as error:
                raise UserError(f"cannot use {self.name}: {error}") from None
        return team

    def vector(self, count: int, cores: int = 1) -> Vector:
        if self.is_native():
            return self._native(count)
        shards = min(cores, count)
        if shards > 1:
            shards = min(shards, int(count * self._seconds_per_step() / SECONDS_PER_SHARD))
        if shards <= 1:
            return LoopedVector(self.single, count)
        from marl_baselines.envs.shards import ShardedVector  # loky is slow to import

        return ShardedVector(self.single, count, shards)

    def is_native(self) -> bool:
        """Say whether it has a vector env that can reset within the step that ends an episode."""
        entry = self.source.vector_entry_point if isinstance(self.source, EnvSpec) else None
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        return creator is not None and "autoreset_mode" in inspect.signature(creator).parameters

    def _native(self, count: int) -> NativeVector:
        def make(size: int) -> VectorEnv[Any, Any, Any]:
            assert isinstance(self.source, EnvSpec)
            mode = AutoresetMode.SAME_STEP
            return gymnasium.make_vec(self.source, size, autoreset_mode=mode, **self.options)

        with self._explained():
            with closing(make(1)) as probe:
                # A crowd has no masks, and a world of a million takes seconds to start.
                info = {} if probe.metadata.get("crowd") else probe.reset(seed=[0])[1]  # type: ignore[arg-type]
            return NativeVector(make(count), info)

    def _seconds_per_step(self, steps: int = 10) -> float:
        with closing(LoopedVector(self.single, 1)) as envs:
            team, obs = envs.adapters[0].codec.team, envs.reset([0])
            start = time.perf_counter()
            for _ in range(steps):
                obs = envs.step(_any_actions(team, obs)).obs
            return (time.perf_counter() - start) / steps

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, AssertionError, ImportError, gymnasium.error.Error) as error:
            # Gymnasium repeats every option of the spec after the cause.
            cause = str(error).partition(" was raised from the environment creator")[0]
            brief = {x: value for x, value in self.options.items() if len(str(value)) <= 100}
            given = f" with {described(brief)}" if brief else ""
            raise UserError(f"cannot use {self.name}{given}: {cause}") from None
