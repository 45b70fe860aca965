"""A batch of games behind Gymnasium's vector API. It needs Gymnasium 1.1 or later."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ipd import rules, saved
from ipd.game import Game, whole
from ipd.seeding import checked_seed, expand_seed, key_of

MAX_ENVS = 2**22

Obs = NDArray[Any]
Mask = NDArray[np.bool_]


class MatrixGameVectorEnv(VectorEnv[Obs, Any, NDArray[Any]]):
    """E games at once: observations [E, N, D], actions and rewards [E, N], flags [E].

    Slot i replays the single env that is seeded with entry i of the list of seeds. One integer
    stands for the list `ipd.expand_seed(seed, E)`. The options are those of `ipd.game.Game`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self.game = game = Game(**options)
        if game.render_mode == "human":
            raise ValueError("a vector env has render_mode 'rgb_array' or 'ansi', got 'human'")
        self.num_envs = whole("num_envs", num_envs, 1, MAX_ENVS)
        self.autoreset_mode, self.render_mode = AutoresetMode(autoreset_mode), game.render_mode
        self.metadata = game.metadata() | {"autoreset_mode": self.autoreset_mode}
        highest = np.stack([game.highest(seat) for seat in range(game.agents)])
        self.single_observation_space = game.observation_space(highest)
        self.single_action_space = spaces.MultiDiscrete(list(game.actions[: game.agents]))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.single_state_space = game.state_space()
        self._counts = np.array(game.actions[: game.agents], np.uint64)
        self._none = np.zeros(self.num_envs, np.bool_)
        self._ended = self._none  # games that await their reset
        self._matches: rules.Match | None = None

    @cached_property
    def state_space(self) -> spaces.Space[Any]:
        return batch_space(self.single_state_space, self.num_envs)

    @property
    def matches(self) -> rules.Match:
        if self._matches is None:
            raise ResetNeeded("call reset() first, and without a reset_mask")
        return self._matches

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Obs, dict[str, Any]]:
        """Start all games, or those marked in `options["reset_mask"]`."""
        chosen = np.array((options or {}).get("reset_mask", ~self._none))
        if chosen.dtype != np.bool_ or chosen.shape != self._none.shape:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {chosen!r}")
        seeds: Any = seed
        if not isinstance(seed, Sequence | np.ndarray):
            seeds = [None] * self.num_envs if seed is None else expand_seed(seed, self.num_envs)
        if len(seeds) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, got {len(seeds)}")
        hashed = cache(key_of)
        given = {slot: hashed(checked_seed(x)) for slot, x in enumerate(seeds) if x is not None}
        if self._matches is None and chosen.all():
            self._matches = rules.Match(*(np.zeros(self.num_envs, kind) for kind in saved.TYPES))
            self._matches.key[:] = np.random.default_rng().integers(2**63, size=self.num_envs)
        keys = self.matches.key.copy()
        keys[list(given)] = np.array(list(given.values()), np.uint64)
        self._restart(chosen, keys)
        self._ended = self._ended & ~chosen
        return self._observed(), {}

    def _restart(self, chosen: Mask, keys: Any) -> None:
        for field, value in zip(self.matches, rules.started(keys[chosen]), strict=True):
            field[chosen] = value

    def step(self, actions: Any) -> tuple[Obs, NDArray[np.float64], Mask, Mask, dict[str, Any]]:
        game, waiting = self.game, self._ended
        some_wait = np.count_nonzero(waiting)
        if some_wait and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"games {np.flatnonzero(waiting)} have ended: reset them")
        actions = self._checked(actions)
        self._matches, *paid, stopped = rules.play(
            game, self.matches, actions[:, 0], actions[:, -1]
        )
        rewards, terminated = np.empty(actions.shape), self._none | stopped
        for seat in range(game.agents):
            rewards[:, seat] = paid[seat]
        truncated = (self._matches.rounds >= game.max_cycles) > terminated
        if some_wait:
            rewards[waiting] = terminated[waiting] = truncated[waiting] = False
            self._restart(waiting, self._matches.key)
        ended, info = terminated | truncated, {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._ended = ended
        elif count := np.count_nonzero(ended):
            final_obs = np.empty(self.num_envs, object)  # filled with None
            final_obs[ended] = np.fromiter(self._observed()[ended], object, count)
            info = {"final_obs": final_obs, "final_info": {}}
            info |= {"_final_obs": ended, "_final_info": ended.copy()}
            self._restart(ended, self._matches.key)
        return self._observed(), rewards, terminated, truncated, info

    def _checked(self, actions: Any) -> NDArray[np.int64]:
        try:
            given = np.asarray(actions)
        except ValueError:  # rows of different lengths
            given = np.empty(0)
        shape = self.num_envs, self.game.agents
        if given.shape != shape or given.dtype.kind not in "iuf":
            raise ValueError(f"expected actions of shape {shape}, got {actions!r:.200}")
        checked = given.astype(np.int64, copy=False)
        outside = checked.view(np.uint64) >= self._counts  # a negative number is a huge one
        if checked is not given:
            outside |= checked != given
        if np.count_nonzero(outside):
            limits, bad = self._counts.tolist(), given[outside][0]
            raise ValueError(f"actions must be whole numbers from 0, below {limits}, got {bad}")
        return checked

    def _observed(self) -> Obs:
        game = self.game
        obs = np.zeros((self.num_envs, game.agents, 2 * game.memory or 1), game.dtype)
        for at, past in enumerate(rules.recalled(game, self.matches, game.memory)):
            for seat in range(game.agents):
                obs[:, seat, at ^ seat] = past
        return obs

    def state(self) -> Obs:
        """Return [E, 1 + 2 memory]: the rounds played, then the row player's memory."""
        game, matches = self.game, self.matches
        columns = [matches.rounds, *rules.recalled(game, matches, game.memory)]
        return np.stack([column.astype(game.dtype) for column in columns], axis=1)

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        return saved.saved(self.game, self.matches, self._ended)

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._matches, self._ended = saved.restored(self.game, state, self.num_envs)

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        from ipd import frames  # brings in Pillow

        draw = frames.text if self.render_mode == "ansi" else frames.frame
        each = zip(*(field.tolist() for field in self.matches), strict=True)
        return tuple(draw(self.game, rules.Match(*fields)) for fields in each)
