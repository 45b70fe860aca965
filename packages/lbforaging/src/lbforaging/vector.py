"""A batch of boards behind Gymnasium's vector API. It needs Gymnasium 1.1 or later."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.random import PCG64
from numpy.typing import NDArray

from lbforaging import saved, views
from lbforaging.batch import Batch, Mask
from lbforaging.checks import OptionError, joint_actions, whole
from lbforaging.game import MAX_OBSERVED, RENDER_FPS, Game
from lbforaging.kernels.board import ACTIONS, Board
from lbforaging.kernels.jit import thread_limit
from lbforaging.layout import format_map, layout_of, requested_layout, start_from
from lbforaging.seeding import checked_seed, expand_seed

MAX_ENVS = 2**22
NUMBERS_PER_THREAD = 30_000  # with fewer observed numbers, waking a thread costs what it saves

Observations = NDArray[np.float32]


class ForagingVectorEnv(VectorEnv[Observations, Any, NDArray[Any]]):
    """E boards at once: observations [E, N, ...], actions and rewards [E, N], flags [E].

    Slot i replays the single env that is seeded with entry i of the list of seeds. One integer
    stands for the list `lbforaging.expand_seed(seed, E)`.

    Args:
        num_envs: E.
        autoreset_mode: A `gymnasium.vector.AutoresetMode` or its value.
        num_threads: None uses as many as the batch repays, up to `NUMBA_NUM_THREADS`.
        **options: Those of `lbforaging.game.Game`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int | None = None,
        **options: Any,
    ) -> None:
        self.game = game = Game(**options)
        self.num_envs = whole("num_envs", num_envs, 1, MAX_ENVS)
        self._obs_shape = (self.num_envs, game.rules.agents, *game.obs_shape)
        if (observed := math.prod(self._obs_shape)) > MAX_OBSERVED:
            raise OptionError(
                f"num_envs={num_envs} makes observations of {observed:,} numbers a step; "
                f"the limit is {MAX_OBSERVED:,}"
            )
        if num_threads is None:
            num_threads = max(1, min(thread_limit(), observed // NUMBERS_PER_THREAD))
        self.num_threads = whole("num_threads", num_threads, 1, 1024)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if game.render_mode == "human":
            raise OptionError("a vector env has render_mode 'rgb_array' or 'ansi', got 'human'")
        self.render_mode = game.render_mode
        self.metadata = {
            "render_modes": ["rgb_array", "ansi"],
            "render_fps": RENDER_FPS,
            "saves_state": True,
            "autoreset_mode": self.autoreset_mode,
            **game.declarations(),
        }
        self.single_observation_space = batch_space(game.observation_space(), game.rules.agents)
        self.single_action_space = spaces.MultiDiscrete([ACTIONS] * game.rules.agents)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.single_state_space = game.state_space()

        self.boards = game.empty_board(self.num_envs)
        self._none = np.zeros(self.num_envs, np.bool_)
        self._ended = self._none  # boards that await their reset
        self._generators: list[PCG64] = []  # empty until the first reset

    @cached_property
    def state_space(self) -> spaces.Space[Any]:
        return batch_space(self.single_state_space, self.num_envs)

    def _bind(self) -> None:
        self._batch = Batch(self.game, self.boards, self._generators, self.num_threads)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_batch"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._generators:
            self._bind()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, dict[str, Any]]:
        """Deal new boards: all of them, or those marked in `options["reset_mask"]`.

        With a `map`, or `agents` and `foods`, in `options`, these start from that board instead.
        """
        layout = requested_layout(self.game, options)
        seeds = self._seeds(seed)
        chosen = self._chosen((options or {}).get("reset_mask"))
        seeded = chosen & np.array([entry is not None or not self._generators for entry in seeds])
        if not self._generators:
            self._generators = [PCG64(entry) for entry in seeds]
            self._bind()
        else:
            # Hashing a seed is the slow part of a reset, and paired comparisons repeat seeds.
            start_of = cache(lambda entry: PCG64(entry).state)
            for slot in np.flatnonzero(seeded).tolist():
                self._generators[slot].state = start_of(seeds[slot])
        obs = np.empty(self._obs_shape, np.float32)
        if layout is None:
            self._batch.reset(obs, chosen, seeded)
            self._batch.observe(obs, ~chosen)
        else:
            for slot in np.flatnonzero(chosen).tolist():
                start_from(self._board(slot), layout)
            self._batch.observe(obs, ~self._none)
        self._ended = self._ended & ~chosen
        return obs, self._masks()

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if np.asarray(seed, object).ndim == 0:
            return expand_seed(seed, self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, got {len(seed)}")
        return [None if entry is None else checked_seed(entry) for entry in seed]

    def _chosen(self, reset_mask: Any) -> Mask:
        chosen = ~self._none if reset_mask is None else np.array(reset_mask)
        if chosen.dtype != np.bool_ or chosen.shape != self._none.shape:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {reset_mask!r}")
        if not (self._generators or chosen.all()):
            raise ResetNeeded("the first reset() must deal every board: leave out reset_mask")
        return chosen

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], Mask, Mask, dict[str, Any]]:
        self._check_started()
        if self.autoreset_mode is AutoresetMode.DISABLED and self._ended.any():
            raise ResetNeeded(f"boards {np.flatnonzero(self._ended)} have ended: reset them")
        actions = joint_actions(actions, self._obs_shape[:2])
        obs = np.empty(self._obs_shape, np.float32)
        rewards = np.zeros(actions.shape)
        terminated, truncated = self._none.copy(), self._none.copy()
        self._batch.step(actions, rewards, obs, terminated, truncated, self._ended)

        info: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            to_reset = terminated | truncated
            if np.count_nonzero(to_reset):
                info = _final_info(obs, to_reset, self._masks())
        else:
            to_reset, self._ended = self._ended, terminated | truncated
        if np.count_nonzero(to_reset):
            self._batch.reset(obs, to_reset, self._none)
        return obs, rewards, terminated, truncated, info | self._masks()

    def _check_started(self) -> None:
        if not self._generators:
            raise ResetNeeded("call reset() first")

    def _board(self, slot: int) -> Board:
        return Board(*(field[slot] for field in self.boards))

    def _each_board(self) -> list[Board]:
        self._check_started()
        return [Board(*fields) for fields in zip(*self.boards, strict=True)]

    def _masks(self) -> dict[str, Any]:
        if not self.game.action_masks:
            return {}
        masks = views.action_masks(self.game.rules, self.boards)
        return {"action_mask": masks, "_action_mask": ~self._none}

    def state(self) -> NDArray[np.float32]:
        """Return [E, 3 (F + N)]: (row, col, level) of all foods, then of all agents."""
        self._check_started()
        return views.global_states(self.game.rules, self.boards)

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        slots = zip(self._each_board(), self._generators, self._ended.tolist(), strict=True)
        return {**saved.header(self.game), "boards": [saved.saved_board(*slot) for slot in slots]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        saved.check_header(self.game, state, "boards")
        slots = [saved.restored_board(self.game, board) for board in state["boards"]]
        if len(slots) != self.num_envs:
            raise ValueError(f"the state has {len(slots)} boards, but this env {self.num_envs}")
        if (foods := max(len(slot.layout.foods) for slot in slots)) > self.game.rules.food_slots:
            raise ValueError(f"the state has a board with {foods} foods, more than max_num_food")
        self._generators = [slot.generator for slot in slots]
        self._ended = np.array([slot.ended for slot in slots])
        for slot, board in zip(slots, self._each_board(), strict=True):
            slot.apply(board)
        self._bind()

    def render(self) -> tuple[Any, ...] | None:
        """Return a frame or a text map of every board."""
        if self.render_mode is None:
            return None
        from lbforaging.frames import draw_frame  # brings in Pillow

        draw = format_map if self.render_mode == "ansi" else draw_frame
        rules = self.game.rules
        return tuple(draw(rules.rows, rules.cols, layout_of(board)) for board in self._each_board())


def _final_info(obs: Observations, ended: Mask, masks: dict[str, Any]) -> dict[str, Any]:
    """Return the last observations of ended episodes, as Gymnasium's own vector envs do."""
    slots = np.flatnonzero(ended)
    final_obs = np.empty(len(ended), object)  # filled with None
    final_obs[slots] = np.fromiter(obs[slots], object, len(slots))
    return {
        "final_obs": final_obs,
        "_final_obs": ended.copy(),
        "final_info": masks and masks | {"_action_mask": ended.copy()},
        "_final_info": ended.copy(),
    }
