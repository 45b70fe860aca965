"""A game's options, checked. Every error names the option and the value."""

import math
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ipd.presets import PRESETS
from ipd.scripts import checked_script

MAX_ACTIONS = 1_000
MAX_ROUNDS = 10**12
DEFAULT_ROUNDS = 50
TOLERANCE = 1e-6  # of a constant sum of payoffs, which may have been stored in 32 bits
RENDER_MODES = ["human", "rgb_array", "ansi"]

Matrix = NDArray[np.float64]


class Game:
    """The options of every interface.

    Args:
        preset: The id without its version.
        payoffs: The row player's matrix, or `(R, S, T, P)` for `[[R, S], [T, P]]`.
        column_payoffs: The column player's, with the same rows and columns. Or `symmetric`,
            `zero-sum` or `shared`.
        penalty: The two corners of the penalty game.
        max_cycles: Rounds until a time-out: 50, or none if `stop_chance` is set.
        max_episode_steps: Gymnasium's name for `max_cycles`, which takes precedence.
        stop_chance: The chance that the game terminates after each round.
        memory: Past rounds in an observation.
        noise: The chance that each action is replaced by one of the others.
        opponent: A script that plays the columns. The env then has one agent.
        float_observations: Give observations and states as float32 instead of int64.
        render_mode: `human`, `rgb_array` or `ansi`.
    """

    def __init__(
        self,
        preset: str = "RepeatedMatrixGame",
        *,
        payoffs: Any = None,
        column_payoffs: Any = None,
        penalty: float | None = None,
        max_cycles: int | None = None,
        max_episode_steps: int | None = None,
        stop_chance: float = 0.0,
        memory: int | None = None,
        noise: float = 0.0,
        opponent: str | None = None,
        float_observations: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if preset not in PRESETS:
            raise ValueError(f"unknown game {preset!r}; choose from {', '.join(PRESETS)}")
        self.preset, usual = preset, PRESETS[preset]
        self.payoffs = _payoffs(preset, payoffs, column_payoffs, penalty)  # [2, A, B]
        self.payoffs.flags.writeable = False
        self.rows, self.columns = self.payoffs
        self.actions: tuple[int, ...] = self.payoffs.shape[1:]
        named = self.actions == (len(usual.actions),) * 2
        self.action_names = usual.actions if named else tuple(map(str, range(max(self.actions))))

        # A player's past actions are the digits of one integer, so this many rounds are kept.
        self.base = max(self.actions) + 1
        self.kept = int(62 / math.log2(self.base)) - 1
        self.memory = whole("memory", usual.memory if memory is None else memory, 0, self.kept)
        self.noise, self.stop_chance = _chance("noise", noise), _chance("stop_chance", stop_chance)
        if max_cycles is None and max_episode_steps is not None:
            max_cycles = whole("max_episode_steps", max_episode_steps, 1, MAX_ROUNDS)
        elif max_cycles is None:
            max_cycles = MAX_ROUNDS if stop_chance else DEFAULT_ROUNDS
        floats = _flag("float_observations", float_observations)
        self.dtype: Any = np.float32 if floats else np.int64
        self.opponent = None if opponent is None else checked_script(opponent)
        if opponent is not None and self.actions != (2, 2):
            raise ValueError(f"a scripted opponent needs a 2x2 game, got {self.actions}")
        self.agents = 2 if opponent is None else 1
        if render_mode is not None and str(render_mode) not in RENDER_MODES:
            raise ValueError(f"render_mode must be one of {RENDER_MODES}, got {render_mode!r}")
        self.render_mode = render_mode
        self.shared_reward = np.array_equal(*self.payoffs)
        self.ranges: dict[str, list[float]] = {}
        self.set_time_limit(max_cycles)

    def set_time_limit(self, rounds: int) -> None:
        """Set `max_cycles`, and update the `ranges` that every copy of the metadata shares."""
        self.max_cycles = whole("max_cycles", rounds, 1, MAX_ROUNDS)
        most = math.inf if self.max_cycles == MAX_ROUNDS else self.max_cycles
        lengths = (1 if self.stop_chance else most, most)
        own = self.payoffs[: self.agents]
        together = self.rows if self.shared_reward else own.sum(0)
        for figure, paid in (("return", together), ("return_agent", own)):
            extremes = float(paid.min()), float(paid.max())
            totals = [payoff and payoff * length for payoff in extremes for length in lengths]
            self.ranges[figure] = [min(totals), max(totals)]

    def metadata(self) -> dict[str, Any]:
        found = {"render_modes": RENDER_MODES, "render_fps": 4, "saves_state": True}
        found |= {"shared_reward": self.shared_reward, "seed_bits": 64, "ranges": self.ranges}
        are_rivals = np.ptp(self.rows + self.columns) < TOLERANCE * np.ptp(self.rows)
        return found | {"teams": [0, 1]} if are_rivals and self.agents == 2 else found

    def highest(self, seat: int) -> NDArray[np.int64]:
        """Return the largest observation: (own, other's) for each round, the latest first."""
        pair = [self.actions[seat] - 1, self.actions[1 - seat] - 1]
        return np.array(pair * self.memory or [0], np.int64)

    def observation_space(self, high: NDArray[np.int64]) -> spaces.Space[Any]:
        return spaces.Box(-1 if self.memory else 0, high.astype(self.dtype), dtype=self.dtype)

    def state_space(self) -> spaces.Space[Any]:
        """Return the space of the state: the rounds played, then the row player's memory."""
        high = np.array([MAX_ROUNDS, *self.highest(0)[: 2 * self.memory]], self.dtype)
        return spaces.Box(-1, high, dtype=self.dtype)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if not (_is_number(value) and value == int(value) and low <= value <= high):
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and abs(value) < (2**1023 if isinstance(value, int) else math.inf)


def _flag(name: str, value: Any) -> bool:
    # The text "false" would count as true.
    if not isinstance(value, Real | np.bool_) or value not in (True, False):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _chance(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 <= value <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")
    return float(value)


def _payoffs(preset: str, rows: Any, columns: Any, penalty: Any) -> Matrix:
    usual = PRESETS[preset]
    if penalty is not None and (preset != "Penalty" or rows is not None):
        raise ValueError("penalty is an option of Penalty-v0, in place of payoffs")
    rows = _matrix("payoffs", usual.payoffs if rows is None else rows)
    if penalty is not None:
        if not _is_number(penalty) or penalty > 0:
            raise ValueError(f"penalty must be a number of at most 0, got {penalty!r}")
        rows[0, -1] = rows[-1, 0] = penalty
    columns = usual.column_payoffs if columns is None else columns
    derived = {"symmetric": rows.T, "zero-sum": 0 - rows, "shared": rows}
    if isinstance(columns, str) and columns in derived:
        columns = derived[columns]
    columns = _matrix("column_payoffs", columns, f", or one of {', '.join(derived)}")
    if columns.shape != rows.shape:
        raise ValueError(f"payoffs has the shape {rows.shape}, but column_payoffs {columns.shape}")
    for own in (rows, columns.T):
        if usual.holds and not (own.shape == (2, 2) and usual.holds(*own.flat)):
            raise ValueError(
                f"{preset} needs payoffs (R, S, T, P) with {usual.claim}, got "
                f"{own.ravel().tolist()}; RepeatedMatrixGame-v0 takes any"
            )
    return np.stack([rows, columns])


def _matrix(name: str, value: Any, also: str = "") -> Matrix:
    try:
        matrix = np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        matrix = np.empty(0)
    if matrix.shape == (4,):
        matrix = matrix.reshape(2, 2)
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be a matrix of finite numbers{also}, got {value!r:.200}")
    if not 2 <= min(matrix.shape) <= max(matrix.shape) <= MAX_ACTIONS:
        raise ValueError(
            f"{name} must give each player 2 to {MAX_ACTIONS:,} actions, got {matrix.shape}"
        )
    return matrix
