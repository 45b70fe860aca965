"""`ForagingEnv`: the single env, with the attributes that programs for `lbforaging` rely on."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lbforaging import views
from lbforaging.checks import whole
from lbforaging.foraging.player import Action, CellEntity, Observation, Player, PlayerObservation
from lbforaging.game import MAX_STEPS
from lbforaging.kernels.board import FOOD_TOTAL, FOODS_LEFT, STEP, Board
from lbforaging.layout import checked_pieces, lay_out, layout_of
from lbforaging.seeding import expand_seed
from lbforaging.single import Observations, SingleEnv, Step

__all__ = ["Action", "CellEntity", "ForagingEnv", "Player"]

MOST_JOINT_ACTIONS = 6**9  # all that an id with nine agents can have
_BESIDE = [(-1, 0), (1, 0), (0, -1), (0, 1)]  # in the order in which a loader picks its food


def _read_only(path: str) -> Any:
    return property(attrgetter(f"game.{path}"))


class ForagingEnv(SingleEnv):
    """Level-based foraging for N agents. `lbforaging.game.Game` lists the options.

    Observations are a tuple of N float32 arrays, actions a sequence of N integers (wait, north,
    south, west, east, load), and rewards a list of N floats. The time limit is `truncated`.
    """

    Observation: TypeAlias = Observation
    PlayerObservation: TypeAlias = PlayerObservation
    action_set = [Action.NORTH, Action.SOUTH, Action.WEST, Action.EAST, Action.LOAD]  # noqa: RUF012

    n_agents: int = _read_only("rules.agents")
    rows: int = _read_only("rules.rows")
    cols: int = _read_only("rules.cols")
    sight: int = _read_only("rules.sight")
    penalty: float = _read_only("rules.penalty")
    max_num_food: int = _read_only("rules.food_slots")
    force_coop: bool = _read_only("spawning.force_coop")
    min_player_level: NDArray[np.int64] = _read_only("spawning.agent_low")
    max_player_level: NDArray[np.int64] = _read_only("spawning.agent_high")
    min_food_level: NDArray[np.int64] = _read_only("spawning.food_low")
    _max_episode_steps = SingleEnv.max_cycles

    # The kernels keep a list of foods. `field` is a picture of it that is made when first asked
    # for; from then until the next reset, edits to it are read back before each use of the board.
    _field: NDArray[np.int32] | None = None
    _field_as_drawn = b""

    @property
    def max_food_level(self) -> NDArray[np.int64] | None:
        bounds: NDArray[np.int64] = self.game.spawning.food_high
        return bounds if bounds.any() else None

    @property
    def field_size(self) -> tuple[int, int]:
        return self.rows, self.cols

    @cached_property
    def players(self) -> list[Player]:
        return [Player(self, index) for index in range(self.n_agents)]

    @property
    def game_over(self) -> bool:
        self._read_field()
        return self._started and not self._running

    @property
    def current_step(self) -> int:
        return int(self._board.counts[STEP])

    @property
    def _food_spawned(self) -> int:
        """The summed level of the foods that were dealt, by which rewards are divided."""
        return int(self._board.counts[FOOD_TOTAL])

    @_food_spawned.setter
    def _food_spawned(self, total: int) -> None:
        counts = self.board.counts
        counts[FOOD_TOTAL] = whole("_food_spawned", total, min(1, counts[FOODS_LEFT]), MAX_STEPS)

    @property
    def field(self) -> NDArray[np.int32]:
        """The food level of every cell. Edits take effect."""
        if self._field is None:
            self._field = np.empty(self.field_size, np.int32)
            self._draw_field(self._field)
        return self._field

    @field.setter
    def field(self, levels: ArrayLike) -> None:
        if np.shape(levels) != self.field_size:
            raise ValueError(f"field must have the shape {self.field_size}, got {np.shape(levels)}")
        self.field[:] = levels

    def _draw_field(self, field: NDArray[np.int32]) -> None:
        counts, *_, rows, cols, levels = self._board
        left = counts[FOODS_LEFT]
        field.fill(0)
        field[rows[:left], cols[:left]] = levels[:left]
        self._field_as_drawn = field.tobytes()

    def _read_field(self) -> None:
        if (
            self._field is None
            or not self._started
            or self._field.tobytes() == self._field_as_drawn
        ):
            return
        cells = [(row, col, self._field[row, col]) for row, col in np.argwhere(self._field)]
        foods = checked_pieces(self.game, "food", cells)
        self._make_room(len(foods))
        lay_out(self._board, layout_of(self._board)._replace(foods=foods))
        self._field_as_drawn = self._field.tobytes()
        if foods:
            self._board.counts[FOOD_TOTAL] = self._food_spawned or self._field.sum()
            self._running = self.current_step < self.max_cycles

    @property
    def board(self) -> Board:
        self._read_field()
        return super().board

    def _replace_board(self, foods: int = 0) -> None:
        super()._replace_board(foods)
        self._field = None
        for player in vars(self).get("players", ()):
            player.history = []

    def step(self, actions: Any) -> Step:  # type: ignore[override]  # one reward per agent
        if self._field is None:
            return SingleEnv.step(self, actions)  # `super()` would cost a twentieth of a step
        self._read_field()
        result = SingleEnv.step(self, actions)
        self._draw_field(self._field)
        return result

    def scripted_policies(
        self, seed: int | None = None
    ) -> dict[str, Callable[[Any], list[Action]]]:
        """Return whole teams of H1 to H4, each a function from observations to actions."""
        from lbforaging.agents import H1, H2, H3, H4

        def team(kind: type[H1 | H2 | H3 | H4]) -> Callable[[Any], list[Action]]:
            seeds = [None] * self.n_agents if seed is None else expand_seed(seed, self.n_agents)
            agents = [kind(*pair) for pair in zip(self.players, seeds, strict=True)]
            return lambda obs: [agent.act(seen) for agent, seen in zip(agents, obs, strict=True)]

        return {kind.name: team(kind) for kind in (H1, H2, H3, H4)}

    def adjacent_food(self, row: int, col: int) -> int:
        """Sum the food levels beside a cell."""
        return sum(int(self.field[cell]) for cell in self._beside(row, col))

    def adjacent_food_location(self, row: int, col: int) -> tuple[int, int] | None:
        return next((cell for cell in self._beside(row, col) if self.field[cell]), None)

    def adjacent_players(self, row: int, col: int) -> list[Player]:
        return [player for player in self.players if player.position in self._beside(row, col)]

    def _beside(self, row: int, col: int) -> list[tuple[int, int]]:
        cells = [(row + down, col + right) for down, right in _BESIDE]
        return [(r, c) for r, c in cells if 0 <= r < self.rows and 0 <= c < self.cols]

    def neighborhood(self, row: int, col: int, distance: int = 1, ignore_diag: bool = False) -> Any:
        """Return the square of `field` around a cell; or the sum of its row and of its column."""
        rows = slice(max(0, row - distance), row + distance + 1)
        cols = slice(max(0, col - distance), col + distance + 1)
        if ignore_diag:
            return self.field[rows, col].sum() + self.field[row, cols].sum()
        return self.field[rows, cols]

    @property
    def _valid_actions(self) -> dict[Player, list[Action]]:
        return {
            player: [action for action in Action if mask[action]]
            for player, mask in zip(self.players, self.action_masks().tolist(), strict=True)
        }

    def get_valid_actions(self) -> list[tuple[Action, ...]]:
        """List all valid joint actions, of which there are up to 6 ** N. See `action_masks`."""
        options = self._valid_actions.values()
        if (count := math.prod(map(len, options))) > MOST_JOINT_ACTIONS:
            raise ValueError(f"there are {count:,} valid joint actions; use action_masks()")
        return list(product(*options))

    def _gen_valid_moves(self) -> None:
        """Take in edits to the board now, rather than at its next use."""
        self._read_field()

    def test_gen_valid_moves(self) -> bool:
        self._gen_valid_moves()
        return True

    def _make_gym_obs(self) -> Observations:
        return self.observations()

    test_make_gym_obs = _make_gym_obs

    def _make_obs(self, player: Player) -> Observation:
        """Return what a scripted agent is shown."""
        board = self.board
        slots = views.seen_by(self.game.rules, board, player.index)[self.max_num_food :]
        visible = [
            PlayerObservation(
                position=(row, col),
                level=level,
                history=other.history,
                reward=other.reward if other is player else None,
                is_self=other is player,
            )
            for other, (row, col, level) in zip(
                self.players, slots.astype(int).tolist(), strict=True
            )
            if level
        ]
        row, col = board.rows[player.index], board.cols[player.index]
        return Observation(
            field=self.neighborhood(row, col, self.sight).copy(),
            actions=self._valid_actions[player],
            players=visible,
            game_over=self.game_over,
            sight=self.sight,
            current_step=self.current_step,
        )
