"""One board behind the Gymnasium API."""

import struct
import warnings
from functools import partial
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.random import PCG64
from numpy.typing import NDArray

from lbforaging.checks import joint_actions
from lbforaging.game import Game
from lbforaging.kernels import play
from lbforaging.kernels.board import ACTIONS, Board
from lbforaging.kernels.draw import stream_of
from lbforaging.kernels.jit import bind, flat
from lbforaging.kernels.play import BAD_ACTION, TERMINATED, TRUNCATED
from lbforaging.seeding import checked_seed

Observations: TypeAlias = tuple[NDArray[np.float32], ...]
Step: TypeAlias = tuple[Observations, list[float], bool, bool, dict[str, Any]]

_copy = np.ndarray.copy


class SingleEnv(gymnasium.Env[Observations, Any]):
    """Level-based foraging for N agents. `lbforaging.game.Game` lists the options.

    Observations are a tuple of N float32 arrays, actions a sequence of N integers (wait, north,
    south, west, east, load), and rewards a list of N floats. The time limit is `truncated`.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        self.game = game = Game(*args, **options)
        agents = game.rules.agents
        self.metadata = {**self.metadata, "shared_reward": game.rules.shared_reward}
        self.action_space = spaces.Tuple(spaces.Discrete(ACTIONS) for _ in range(agents))
        self.observation_space = spaces.Tuple(game.observation_space() for _ in range(agents))
        self.board = game.empty_board()
        self._started = self._running = self._warned = False
        self._seeded = True  # the next reset disregards where the agents stand
        self._bind()

    def _bind(self) -> None:
        """Fix the kernels' arguments once, so that a step costs a single call."""
        game = self.game
        self._actions = np.zeros(game.rules.agents, np.int64)
        self._rewards = np.zeros(game.rules.agents)
        obs = np.zeros((game.rules.agents, *game.obs_shape), np.float32)
        self._obs = tuple(obs)
        buffers = (self._actions, self._rewards, obs, *game.scratch())
        actions, rewards, seen, notes, claims = map(flat, buffers)
        board = Board(*map(flat, self.board))
        # Writes the actions, and refuses a wrong count or anything but integers, in one call.
        self._pack = partial(struct.Struct(f"{len(actions)}q").pack_into, self._actions.data, 0)
        self._step = bind(play.step_one, game.rules, board, actions, rewards, seen, notes, claims)
        self._observe = bind(play.observe_one, game.rules, board, seen)
        dealing = (game.rules, game.bound_spawning(), board, notes, claims)
        self._reset = bind(play.reset_one, *dealing, free=(stream_of(PCG64(0)), True))

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_actions", "_rewards", "_obs", "_pack", "_step", "_observe", "_reset")
        return {name: value for name, value in vars(self).items() if name not in bound}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def seed(self, seed: int | None = None) -> None:
        """Seed the next reset, without resetting now. None changes nothing."""
        if seed is not None:
            super().reset(seed=checked_seed(seed))
            self._seeded = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        self.seed(seed)
        self._reset(stream_of(self.np_random.bit_generator), self._seeded)
        self._started = self._running = True
        self._seeded = False
        return self.observations(), {}

    def step(self, actions: Any) -> Step:  # type: ignore[override]  # one reward per agent
        if not self._running:
            return self._step_outside_episode(actions)
        try:
            self._pack(*(actions.tolist() if type(actions) is np.ndarray else actions))
        except (struct.error, TypeError):
            self._actions[:] = joint_actions(actions, self._actions.shape)
        outcome = self._step()
        if outcome:
            if outcome == BAD_ACTION:
                joint_actions(actions, self._actions.shape)  # raises, naming the action
            self._running = False
        obs = tuple(map(_copy, self._obs))
        return obs, self._rewards.tolist(), outcome == TERMINATED, outcome == TRUNCATED, {}

    def _step_outside_episode(self, actions: Any) -> Step:
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        joint_actions(actions, self._actions.shape)
        if not self._warned:
            self._warned = True
            warnings.warn("step() after the episode ended changes nothing; reset()", stacklevel=3)
        return self.observations(), [0.0] * self.game.rules.agents, True, False, {}

    def observations(self) -> Observations:
        """Return what the agents see now."""
        self._observe()
        return tuple(map(_copy, self._obs))
