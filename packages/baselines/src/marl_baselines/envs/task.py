"""An environment with its options, and the best way to run many of it."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from marl_baselines.config.values import described
from marl_baselines.envs.adapters import Adapter, CrowdAdapter, TupleAdapter
from marl_baselines.envs.codec import Codec
from marl_baselines.envs.global_random import OwnRandomness, loaded_generators
from marl_baselines.envs.native import NativeVector, OneSeedVector, SlotAdapter
from marl_baselines.envs.shards import JoinedVector, ShardedVector
from marl_baselines.envs.vectors import LoopedVector, Vector
from marl_baselines.errors import UserError, cause_of

SECONDS_PER_SHARD = 0.002  # of stepping, below which a worker's messages cost what it saves


@dataclass(frozen=True)
class Task:
    """It can be sent to another process. The fields with defaults follow from a trial."""

    name: str  # with its version, even if the user named none
    source: EnvSpec | Callable[..., Any]  # from Gymnasium's registry, or a factory
    options: Mapping[str, Any]
    masked: bool = False  # observations have flags, even if `reset` gives no action mask
    generators: tuple[str, ...] = ()  # the global random generators that it draws from
    turns: bool = False  # an agent that leaves with no flag waits, and may come back
    state: bool = False  # its vector envs keep the global state

    def single(self, **more: Any) -> Adapter:
        if self.has_one_seed:
            return SlotAdapter(replace(self, options={**self.options, **more})._native(1))
        randomness = OwnRandomness(loaded_generators())

        def remake(seed: int) -> Any:
            randomness.seed(seed)
            return self._adapter(randomness, more)[0].env

        adapter, has_drawn = self._adapter(randomness, more)
        adapter.remake, adapter.gives_state = remake if has_drawn else None, self.state
        return adapter

    def _adapter(self, randomness: OwnRandomness, more: Mapping[str, Any]) -> tuple[Adapter, bool]:
        """Also say whether the environment's constructor drew from a global generator."""
        with self.explained():
            options = {**deepcopy(self.options), **more}
            with randomness:
                if isinstance(self.source, EnvSpec):
                    bare = replace(self.source, order_enforce=False, disable_env_checker=True)
                    env = gymnasium.make(bare, **options)
                else:
                    env = self.source(**options)
            has_drawn = bool(randomness.used())
            with randomness:
                adapter = self._adapted(env)
            # Compiling draws too, so a game that looks after its own stream is left as it is.
            return adapter, has_drawn and not adapter.codec.keeps_its_stream

    def _adapted(self, env: Any) -> Adapter:
        if not isinstance(env, gymnasium.Env):
            from marl_baselines.envs.zoo import adapted  # PettingZoo is slow to import

            return adapted(env, self.generators, self.turns)
        if env.metadata.get("crowd"):
            return CrowdAdapter(env, self.generators)
        return TupleAdapter(env, self.generators, self.masked)

    def codec(self) -> Codec:
        """Make the environment once, which checks its options and its spaces."""
        with closing(self.one()) as envs:
            return envs.codec

    def one(self) -> NativeVector | LoopedVector:
        return self._native(1) if self.is_native() else LoopedVector(self.single, 1)

    def vector(self, count: int, cores: int = 1, runs: int = 1) -> Vector:
        """Return `count` environments, of which each of the `runs` has an equal part."""
        if self.has_one_seed:
            return JoinedVector([self._native(count // runs) for _ in range(runs)], count // runs)
        if self.is_native():
            return self._native(count)
        shards = min(cores, count)
        if shards > 1:
            shards = min(shards, int(count * self._seconds_per_step() / SECONDS_PER_SHARD))
        if shards <= 1:
            return LoopedVector(self.single, count)
        return ShardedVector(self.single, count, shards)

    @property
    def has_one_seed(self) -> bool:
        """Whether it is named by the class of a vector env, which takes one seed for all slots."""
        return isinstance(self.source, type) and issubclass(self.source, VectorEnv)

    def is_native(self) -> bool:
        """Say whether it has a vector env that can reset within the step that ends an episode."""
        if self.has_one_seed:
            return True
        entry = self.source.vector_entry_point if isinstance(self.source, EnvSpec) else None
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        return creator is not None and "autoreset_mode" in inspect.signature(creator).parameters

    def _native(self, count: int) -> NativeVector:
        def make(size: int) -> VectorEnv[Any, Any, Any]:
            mode, options = AutoresetMode.SAME_STEP, deepcopy(self.options)
            if isinstance(self.source, EnvSpec):
                return gymnasium.make_vec(self.source, size, autoreset_mode=mode, **options)
            with OwnRandomness(loaded_generators()):
                envs: VectorEnv[Any, Any, Any] = self.source(num_envs=size, **options)
            if envs.metadata.get("autoreset_mode") != mode:
                raise UserError(
                    "a vector env must reset in the step that ends an episode, and declare "
                    "metadata['autoreset_mode'] = AutoresetMode.SAME_STEP"
                )
            return envs

        with self.explained():
            with closing(make(1)) as probe:
                # A crowd has no masks, and a world of a million takes seconds to start.
                seed: Any = 0 if self.has_one_seed else [0]
                with OwnRandomness(generators := loaded_generators() * self.has_one_seed):
                    info = {} if probe.metadata.get("crowd") else probe.reset(seed=seed)[1]
            if self.has_one_seed:
                return OneSeedVector(make(count), info, self.masked, generators=generators)
            return NativeVector(make(count), info, self.masked)

    def _seconds_per_step(self, steps: int = 10) -> float:
        with closing(LoopedVector(self.single, 1)) as envs:
            layout, obs, rng = envs.codec.layout, envs.reset([0]), np.random.default_rng(0)
            start = time.perf_counter()
            for _ in range(steps):
                obs = envs.step(layout.random_actions(obs, rng)).obs
            return (time.perf_counter() - start) / steps

    @contextmanager
    def explained(self, errors: type[Exception] = Exception) -> Iterator[None]:
        """Turn whatever the environment raises into one message."""
        try:
            yield
        except errors as error:
            is_plain = isinstance(
                error, TypeError | ValueError | ImportError | gymnasium.error.Error
            )
            cause = str(error) if is_plain and str(error) else cause_of(error)
            # Gymnasium repeats every option of the spec after the cause.
            cause = cause.partition(" was raised from the environment creator")[0]
            if "assert env.spec" in cause:  # Gymnasium's own, as with VMAS's wrappers
                cause = (
                    "gymnasium.make needs its unwrapped to be a Gymnasium env; name a function "
                    "that makes it instead, as module:make_env"
                )
            if "is_parallelizable" in cause:  # PettingZoo's advice would give stale observations
                from marl_baselines.envs.zoo import TURNS

                cause = TURNS
            brief = {x: value for x, value in self.options.items() if len(str(value)) <= 100}
            given = f" with {described(brief)}" if brief else ""
            if not cause.startswith(prefix := f"cannot use {self.name}"):
                cause = f"{prefix}{given}: {cause}"
            raise UserError(cause) from None
