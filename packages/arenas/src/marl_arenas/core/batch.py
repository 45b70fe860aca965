"""Slots of one game, stepped together. The single env is a batch of one."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from marl_arenas.core.checks import flag, one_of, whole
from marl_arenas.core.game import MAX_STEPS, Game
from marl_arenas.core.jit import bind, thread_limit
from marl_arenas.core.loops import Slots, loops
from marl_arenas.core.seeding import checked_seed, stream_of
from marl_arenas.registration import make_game

RENDER_MODES = ["human", "rgb_array", "ansi"]
MAX_OBSERVED_BYTES, MAX_STATE_BYTES = 2**32, 2**34
NUMBERS_PER_THREAD = 30_000  # with fewer observed numbers, waking a thread costs what it saves

Mask = NDArray[np.bool_]


class Batch:
    def __init__(
        self,
        count: int,
        id: str,
        *,
        max_cycles: int | None = None,
        max_episode_steps: int | None = None,
        float_observations: bool = False,
        render_mode: str | None = None,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        self.game = game = make_game(id, **options)
        self.count = whole("num_envs", count, 1, 2**22)
        if flag("float_observations", float_observations):
            low, high = (x.astype(np.float32) for x in (game.observed.low, game.observed.high))
            game.observed = spaces.Box(low, high, dtype=np.float32)
        self.render_mode = one_of("render_mode", render_mode, [None, *RENDER_MODES])
        self.metadata: dict[str, Any] = {
            "render_modes": RENDER_MODES,
            "render_fps": game.render_fps,
        }
        self.metadata |= {"saves_state": True, "shared_reward": game.shared_reward}
        self.metadata |= {"crowd": game.crowd, "reports": list(game.reports), **game.declared}
        self.metadata["counterfactuals"] = type(game).counterfactuals is not Game.counterfactuals
        self.metadata |= {"seed_bits": 64, "ranges": {}}
        if max_cycles is None and max_episode_steps is not None:
            max_cycles = whole("max_episode_steps", max_episode_steps, 1, MAX_STEPS)
        self.set_time_limit(game.max_cycles if max_cycles is None else max_cycles)

        self._obs: Any = (self.count, game.agents, *game.observed.shape), game.observed.dtype
        observed = math.prod(self._obs[0])
        self._check_size("observations", observed * self._obs[1].itemsize, MAX_OBSERVED_BYTES)
        self.state = game.blank(1)
        if self.count > 1:
            each = sum(field.nbytes for field in self.state)
            self._check_size("states", self.count * each, MAX_STATE_BYTES)
            self.state = game.blank(self.count)
        if num_threads is None:
            num_threads = max(1, min(thread_limit(), observed // NUMBERS_PER_THREAD))
        self.threads = min(self.count, whole("num_threads", num_threads, 1, 1024))

        self._agents = (self.count, game.agents)
        self._box = game.actions if isinstance(game.actions, spaces.Box) else None
        if self._box:
            self._low, self._high = self._box.low.astype(float), self._box.high.astype(float)
        self._choices = np.array(0 if self._box else game.actions, np.uint64)
        self._actions = (*self._agents, *(self._box.shape if self._box else ()))
        streams, steps = np.zeros((self.count, 4), np.int64), np.zeros(self.count, np.int64)
        self.slots, self.started = Slots(streams, steps, np.ones(self.count, np.bool_)), False

    def set_time_limit(self, steps: int) -> None:
        """Set `max_cycles`, and update the `ranges` that every copy of the metadata shares."""
        self.max_cycles = whole("max_cycles", steps, 1, MAX_STEPS)
        self.metadata["ranges"].update(self.game.ranges(self.max_cycles))

    def _check_size(self, what: str, size: int, limit: int) -> None:
        if size > limit:
            raise ValueError(
                f"{self.count:,} of {self.game.id} make {what} of {size:,} bytes; "
                f"the limit is {limit:,}"
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_start", "_advance")}

    @cached_property
    def _start(self) -> Callable[..., int]:
        return self._threaded(0, self.slots.ended, np.zeros((1,) * len(self._obs[0]), self._obs[1]))

    @cached_property
    def _advance(self) -> Callable[..., int]:
        given = np.zeros((1, *self._actions[1:]), float if self._box else np.int64)
        actions = self.game.understood(given)
        obs, flags = np.zeros((1,) * len(self._obs[0]), self._obs[1]), self.slots.ended
        return self._threaded(1, 0, actions, np.zeros((1, 1)), flags, flags, obs)

    def _threaded(self, which: int, *free: Any) -> Callable[..., int]:
        loop, fixed = loops(self.game.kernels)[which], (self.game.rules, self.state, self.slots)
        edges = [self.count * part // self.threads for part in range(self.threads + 1)]
        binding: Any = partial(bind, free=free) if self.game.kernels.scalar else partial
        own, *others = (binding(loop, *fixed, *ends) for ends in pairwise(edges))
        if not others:
            return own  # type: ignore[no-any-return]
        pool = ThreadPoolExecutor(len(others))

        def together(*arguments: Any) -> int:
            pending = [pool.submit(part, *arguments) for part in others]
            return sum(filter(None, [own(*arguments), *(x.result() for x in pending)]))

        return together

    def check_started(self) -> None:
        if not self.started:
            raise ResetNeeded("call reset() first, and without a reset_mask")

    def reset(self, chosen: Mask, seeds: Sequence[int | None] = ()) -> NDArray[Any]:
        """Start the chosen slots, each from its seed if it has one. Return all observations."""
        given = {e: checked_seed(x) for e, x in enumerate(seeds) if x is not None}
        hashed = {seed: stream_of(seed) for seed in set(given.values())}
        streams = {e: hashed[seed] for e, seed in given.items() if chosen[e]}
        if not self.started and chosen.all():
            self.slots.rng[:] = np.random.default_rng().integers(2**32, size=(self.count, 4))
            self.started = True
        self.check_started()
        if streams:
            words = np.frombuffer(b"".join(streams.values()), "<u4")
            self.slots.rng[list(streams)] = words.reshape(-1, 4)
            self.game.forget(self.state, list(streams))
        obs = np.zeros(*self._obs)
        self._start(chosen, obs)
        return obs

    def observe(self) -> NDArray[Any]:
        """Return all observations, and change nothing."""
        return self.reset(np.zeros(self.count, np.bool_))

    def step(self, actions: Any) -> tuple[NDArray[Any], NDArray[np.float64], Mask, Mask, int]:
        """Return observations, rewards, both flags, and how many episodes have just ended."""
        actions = self.game.understood(self.checked(actions))
        obs, rewards = np.zeros(*self._obs), np.zeros(self._agents)
        terminated, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        endings = self._advance(self.max_cycles, actions, rewards, terminated, truncated, obs)
        return obs, rewards, terminated, truncated, endings

    def checked(self, actions: Any) -> NDArray[Any]:
        """Return actions as the kernels take them. Continuous ones are clipped."""
        try:
            given = np.asarray(actions, order="C")
        except ValueError:
            given = np.empty(0)
        if given.shape != self._actions or given.dtype.kind not in "iufb":
            shape = self._actions[self.count == 1 :]
            raise ValueError(f"expected actions of shape {shape}, got {actions!r:.200}")
        if self._box:
            if np.count_nonzero(np.isnan(given)):  # quicker than `any`, as the next is than `clip`
                raise ValueError("an action is NaN")
            return np.asarray(np.minimum(np.maximum(given, self._low, dtype=float), self._high))
        checked = given.astype(np.int64, copy=False)
        outside = checked.view(np.uint64) >= self._choices  # a negative number is a huge one
        if checked is not given:
            outside |= checked != given
        if np.count_nonzero(outside):
            limit, bad = self.game.actions, given[outside][0]
            raise ValueError(f"an action must be a whole number from 0, below {limit}, got {bad}")
        return checked

    def render(self, slot: int) -> Any:
        self.check_started()
        scene = type(self.state)(*(field[slot] for field in self.state))
        if self.render_mode == "ansi":
            return self.game.text(scene)
        return np.array(self.game.picture(scene))
