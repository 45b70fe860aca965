"""One board behind the Gymnasium API."""

import struct
import warnings
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.random import PCG64
from numpy.typing import NDArray

from lbforaging import saved, views
from lbforaging.checks import flag, joint_actions
from lbforaging.game import RENDER_FPS, RENDER_MODES, Game
from lbforaging.kernels import play
from lbforaging.kernels.board import ACTIONS, Board
from lbforaging.kernels.draw import stream_of
from lbforaging.kernels.jit import bind, flat, flat_fields
from lbforaging.kernels.play import BAD_ACTION, TERMINATED, TRUNCATED
from lbforaging.layout import format_map, layout_of, requested_layout, start_from
from lbforaging.seeding import checked_seed
from lbforaging.time_limit import FollowsTimeLimit

if TYPE_CHECKING:
    from lbforaging.foraging.rendering import Viewer

Observations: TypeAlias = tuple[NDArray[np.float32], ...]
Step: TypeAlias = tuple[Observations, list[float], bool, bool, dict[str, Any]]

_copy = np.ndarray.copy


class SingleEnv(FollowsTimeLimit, gymnasium.Env[Observations, Any]):
    """Level-based foraging for N agents. `lbforaging.game.Game` lists the options.

    Observations are a tuple of N float32 arrays, actions a sequence of N integers (wait, north,
    south, west, east, load), and rewards a list of N floats. The time limit is `truncated`.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "saves_state": True,
    }

    def __init__(self, *args: Any, **options: Any) -> None:
        self.game = game = Game(*args, **options)
        agents = game.rules.agents
        self.render_mode = game.render_mode
        self.metadata = self.metadata | game.declarations()
        self.action_space = spaces.Tuple(spaces.Discrete(ACTIONS) for _ in range(agents))
        boxes: list[spaces.Space[Any]] = [game.observation_space() for _ in range(agents)]
        self.observation_space = spaces.Tuple(boxes)
        self.state_space = game.state_space()
        self.viewer: Viewer | None = None
        self._board = game.empty_board()
        self._rewards, self._scores = np.zeros(agents), np.zeros(agents)  # last step; episode
        self._started = self._running = self._warned = False
        self._seeded = True  # the next reset disregards where the agents stand
        self._bind()

    def _bind(self) -> None:
        """Fix the kernels' arguments, so that a step costs a single call."""
        rules, board = self.game.rules, flat_fields(self._board)
        self._actions = np.zeros(rules.agents, np.int64)
        obs = np.zeros((rules.agents, *self.game.obs_shape), np.float32)
        self._obs = tuple(obs)
        scratch = [flat(array) for array in self.game.scratch()]
        exchanged = [flat(array) for array in (self._actions, self._rewards, self._scores, obs)]
        # Writes the actions, and refuses a wrong count or anything but integers, in one call.
        self._pack = partial(struct.Struct(f"{rules.agents}q").pack_into, self._actions.data, 0)
        self._step = bind(play.step_one, rules, board, *exchanged, *scratch)
        self._observe = bind(play.observe_one, rules, board, flat(obs))
        dealing = (rules, flat_fields(self.game.spawning), board, *scratch)
        self._reset = bind(play.reset_one, *dealing, free=(stream_of(PCG64(0)), True))

    def __getstate__(self) -> dict[str, Any]:
        bound = ("_actions", "_obs", "_pack", "_step", "_observe", "_reset")
        return {key: value for key, value in vars(self).items() if key not in bound} | {
            "viewer": None
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    @property
    def max_cycles(self) -> int:
        """The time limit, in steps."""
        return self.game.rules.max_steps

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.game.set_time_limit(steps)
        self._bind()

    @property
    def board(self) -> Board:
        """The state of the episode, in the kernels' arrays."""
        if not self._started:
            raise ResetNeeded("call reset() first")
        return self._board

    def _replace_board(self, foods: int = 0) -> None:
        """Get ready for another board than the present one, with room for so many foods."""
        self._make_room(foods)
        self._rewards[:] = self._scores[:] = 0.0
        self._started = self._running = True

    def _make_room(self, foods: int) -> None:
        if (more := foods - len(self._board.food_rows)) > 0:
            grown = [np.pad(field, (0, more)) for field in self._board[4:]]
            self._board = Board(*self._board[:4], *grown)
            self._bind()

    def seed(self, seed: int | None = None) -> None:
        """Seed the next reset, without resetting now. None changes nothing."""
        if seed is not None:
            super().reset(seed=checked_seed(seed))
            self._seeded = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Deal a board, or start from the one in `options`: a `map`, or `agents` and `foods`."""
        layout = requested_layout(self.game, options) if options else None
        self.seed(seed)
        self._replace_board()
        if layout is None:
            self._reset(stream_of(self.np_random.bit_generator), self._seeded)
        else:
            start_from(self._board, layout)
        self._seeded = False
        if self.render_mode == "human":
            self._show()
        return self.observations(), self._info()

    def step(self, actions: Any) -> Step:  # type: ignore[override]  # one reward per agent
        if not self._running:
            return self._step_outside_episode(actions)
        try:
            self._pack(*(actions if type(actions) is list else _as_list(actions)))
        except (struct.error, TypeError):
            self._actions[:] = joint_actions(actions, self._actions.shape)
        outcome = self._step()
        if outcome:
            if outcome == BAD_ACTION:
                joint_actions(actions, self._actions.shape)  # raises, naming the action
            self._running = False
        if self.render_mode == "human":
            self._show()
        return (
            tuple(map(_copy, self._obs)),
            self._rewards.tolist(),
            outcome == TERMINATED,
            outcome == TRUNCATED,
            self._info() if self.game.action_masks else {},
        )

    def _step_outside_episode(self, actions: Any) -> Step:
        obs = self.observations()  # raises before the first reset
        joint_actions(actions, self._actions.shape)
        if not self._warned:
            self._warned = True
            warnings.warn("step() after the episode's end changes nothing: reset()", stacklevel=4)
        return obs, [0.0] * self.game.rules.agents, True, False, self._info()

    def _info(self) -> dict[str, Any]:
        # Empty unless asked for: frameworks add up its values, or act on the key.
        return {"action_mask": self.action_masks()} if self.game.action_masks else {}

    def observations(self) -> Observations:
        """Return what the agents see now."""
        _ = self.board
        self._observe()
        return tuple(map(_copy, self._obs))

    def action_masks(self) -> NDArray[np.int8]:
        """Return [N, 6]: 1 where an agent's action is valid. An invalid one counts as waiting."""
        return views.action_masks(self.game.rules, self.board)

    def state(self) -> NDArray[np.float32]:
        """Return (row, col, level) of all foods, then of all agents in index order."""
        return views.global_state(self.game.rules, self.board)

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        return {
            **saved.header(self.game),
            **saved.saved_board(self.board, self.np_random.bit_generator, not self._running),
            "seeded": self._seeded,
            "rewards": self._rewards.tolist(),
            "scores": self._scores.tolist(),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        saved.check_header(self.game, state, "seeded", "rewards", "scores")
        restored, seeded = saved.restored_board(self.game, state), flag("seeded", state["seeded"])
        paid = np.array([state["rewards"], state["scores"]], float).reshape(2, len(self._scores))
        self._replace_board(len(restored.layout.foods))
        restored.apply(self._board)
        self._rewards[:], self._scores[:] = paid
        self._running, self._seeded = not restored.ended, seeded
        self.np_random = np.random.Generator(restored.generator)

    def render(self, mode: str | None = None) -> Any:
        """Return a frame or a text map; or show a window, and return whether it is still open."""
        mode = mode or self.render_mode or "human"
        if mode not in RENDER_MODES:
            raise ValueError(f"mode must be one of {RENDER_MODES}, got {mode!r}")
        if mode == "ansi":
            return format_map(self.game.rules.rows, self.game.rules.cols, layout_of(self.board))
        return self._viewer().render(self, return_rgb_array=mode == "rgb_array")

    def _viewer(self) -> "Viewer":
        from lbforaging.foraging.rendering import Viewer  # brings in Pillow

        self.viewer = self.viewer or Viewer((self.game.rules.rows, self.game.rules.cols))
        return self.viewer

    def _show(self) -> None:
        self._viewer().wait_for_frame(self.metadata["render_fps"])
        self.render()

    def close(self) -> None:
        if self.viewer is not None:
            self.viewer.close()
            self.viewer = None


def _as_list(actions: Any) -> Any:
    """Return actions that may be unpacked. A dict or a set would give its keys, or any order."""
    return actions if type(actions) is tuple else np.ndarray.tolist(actions)
