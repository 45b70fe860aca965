"""One game behind Gymnasium's API."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ipd import rules, saved
from ipd.game import RENDER_MODES, Game
from ipd.scripts import SCRIPTS, Scripted
from ipd.seeding import key_of
from ipd.time_limit import FollowsTimeLimit
from ipd.viewer import Viewer

Obs = tuple[NDArray[Any], ...]


class MatrixGameEnv(FollowsTimeLimit, gymnasium.Env[Obs, Any]):
    """Agent 0 picks the row and agent 1 the column. It takes the options of `ipd.game.Game`."""

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        self.game = game = Game(**options)
        self.payoffs, self.metadata, self.render_mode = (
            game.payoffs,
            game.metadata(),
            game.render_mode,
        )
        seats = range(game.agents)
        self.observation_space = spaces.Tuple(
            game.observation_space(game.highest(x)) for x in seats
        )
        self.action_space = spaces.Tuple(spaces.Discrete(game.actions[seat]) for seat in seats)
        self.state_space = game.state_space()
        self.ended = True
        self.viewer: Viewer | None = None
        self._match: rules.Match | None = None

    @property
    def max_cycles(self) -> int:
        """The time limit, in rounds."""
        return self.game.max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int) -> None:
        self.game.set_time_limit(rounds)

    @property
    def started(self) -> bool:
        return self._match is not None

    @property
    def match(self) -> rules.Match:
        if self._match is None:
            raise ResetNeeded("call reset() first")
        return self._match

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Obs, dict[str, Any]]:
        key = key_of(seed) if seed is not None or self._match is None else self._match.key
        super().reset(seed=None if seed is None else int(seed))
        self._match, self.ended = rules.started(key), False
        return self._observed(), {}

    def step(self, actions: Any) -> tuple[Obs, list[float], bool, bool, dict[str, Any]]:  # type: ignore[override]
        game = self.game
        if self.ended:
            raise ResetNeeded("call reset() first, and again after an episode has ended")
        if not hasattr(actions, "__len__") or len(actions) != game.agents:
            raise ValueError(f"expected {game.agents} actions, got {actions!r}")
        row, column = (
            self.checked(0, actions[0]),
            self.checked(1, 0 if game.opponent else actions[1]),
        )
        self._match, *paid, terminated = rules.play(game, self.match, row, column)
        truncated = not terminated and self._match.rounds >= game.max_cycles
        self.ended = terminated or truncated
        return self._observed(), list(map(float, paid[: game.agents])), terminated, truncated, {}

    def checked(self, seat: int, action: Any) -> int:
        count = self.game.actions[seat]
        if isinstance(action, int | np.integer) and 0 <= action < count:
            return int(action)
        if np.asarray(action, object).ndim or action not in range(count):
            raise ValueError(
                f"an action must be a whole number from 0 to {count - 1}, got {action!r}"
            )
        return int(action)

    def _observed(self) -> Obs:
        if self.render_mode == "human":
            self.render()
        seen = rules.recalled(self.game, self.match, self.game.memory) or [0]
        swapped = [seen[at ^ 1] for at in range(len(seen))] if self.game.memory else seen
        dtype = self.game.dtype
        return (np.array(seen, dtype), np.array(swapped, dtype))[: self.game.agents]

    def state(self) -> NDArray[Any]:
        """Return the rounds played, then the row player's memory."""
        game, match = self.game, self.match
        return np.array([match.rounds, *rules.recalled(game, match, game.memory)], game.dtype)

    def scripted_policies(self, seed: int) -> dict[str, Callable[[Obs], list[int]]]:
        """Return, for each script, all agents playing it."""
        if self.game.actions != (2, 2) or not self.game.memory:
            return {}
        seats = range(self.game.agents)
        teams = {name: [Scripted(name, 2 * seed + x) for x in seats] for name in SCRIPTS}
        return {name: partial(_act, team) for name, team in teams.items()}

    def get_state(self) -> dict[str, Any]:
        """Return plain data from which `set_state` resumes exactly, later episodes included."""
        return saved.saved(self.game, self.match, self.ended)

    def set_state(self, state: Mapping[str, Any]) -> None:
        fields, ended = saved.restored(self.game, state, 1)
        self._match, self.ended = rules.Match(*(x.item() for x in fields)), ended.item()

    def render(self) -> Any:
        """In a window, returns False once the user has closed it."""
        if self.render_mode is None:
            return None
        from ipd import frames  # brings in Pillow

        if self.render_mode == "ansi":
            return frames.text(self.game, self.match)
        frame = frames.frame(self.game, self.match)
        if self.render_mode == "rgb_array":
            return frame
        self.viewer = self.viewer or Viewer(frame, self.game.preset, self.metadata["render_fps"])
        return None if self.viewer.show(frame) else False

    def close(self) -> None:
        if self.viewer is not None:
            self.viewer.close()
        self.viewer = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"viewer": None}


def _act(team: list[Scripted], obs: Obs) -> list[int]:
    return [script(seen) for script, seen in zip(team, obs, strict=True)]


def match(first: str, second: str, *, seed: int = 0, **options: Any) -> tuple[float, float]:
    """Return the scores of two scripts in one episode, by default of the prisoner's dilemma."""
    env = MatrixGameEnv(**{"preset": "IteratedPrisonersDilemma", "memory": 1, **options})
    team = [Scripted(first, 2 * seed), Scripted(second, 2 * seed + 1)]
    obs, _ = env.reset(seed=seed)
    while not env.ended:
        obs = env.step(_act(team, obs))[0]
    return float(env.match.row_score), float(env.match.column_score)
