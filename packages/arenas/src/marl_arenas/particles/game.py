"""What the particle games share: agents described by role, their actions, and how they look."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import flag, number
from marl_arenas.core.game import Game, Kernels, Ranges, returns
from marl_arenas.particles import observe, rewards
from marl_arenas.particles import world as w

if TYPE_CHECKING:
    from PIL.Image import Image

PIXELS, LEAST_RADIUS = 480, 5  # in pixels: a body stays visible however far the view zooms out
LEAST_SHOWN = 1.2


class Role(NamedTuple):
    """A group of agents that are alike."""

    name: str
    agents: int
    radius: float
    sees: int  # the parts of its observation
    acceleration: float = 5.0  # 0 if it cannot move
    max_speed: float = math.inf
    speaks: bool = False

    @property
    def moves(self) -> int:
        """How many entries of a continuous action steer."""
        return w.MOVES if self.acceleration else 0


class Landmarks(NamedTuple):
    number: int
    radius: float
    goals: int = 0  # how many of them are drawn as goals
    reach: float = 1.0  # of their starting places
    colour: tuple[float, float] = (0.0, 0.0)  # landmark i's channel i, and its other channels


class Particles(Game):
    """Discs that push themselves over a plane, among landmarks. Subclasses are the scenarios."""

    kernels = Kernels(w.reset, rewards.step, observe.observe)
    max_cycles, render_fps = 25, 10

    def __init__(
        self,
        scenario: int,
        roles: Sequence[Role],
        landmarks: Landmarks,
        continuous_actions: bool,
        *,
        solid: int = 0,
        words: int = 2,
        local_ratio: float = 0.0,
    ) -> None:
        self.roles = roles
        each = [role for role in roles for _ in range(role.agents)]
        self.agents, (strong, weak) = len(each), landmarks.colour
        self.rules = w.Rules(
            scenario=scenario,
            agents=self.agents,
            bodies=self.agents + landmarks.number,
            adversaries=sum(role.name == "adversary" for role in each),
            solid=solid,
            goals=landmarks.goals,
            words=words,
            local_ratio=number("local_ratio", local_ratio, 0, 1),
            landmark_range=landmarks.reach,
            radius=np.array([role.radius for role in each] + [landmarks.radius] * landmarks.number),
            acceleration=np.array([role.acceleration for role in each]),
            max_speed=np.array([role.max_speed for role in each]),
            speech=np.array([role.moves if role.speaks else -1 for role in each], np.int64),
            sees=np.array([role.sees for role in each], np.int64),
            colours=np.where(np.eye(3), strong, weak),
        )
        sizes = [observe.observation_size(self.rules, agent) for agent in range(self.agents)]
        self.observed = spaces.Box(-np.inf, np.inf, (max(sizes),), np.float32)
        declared = {
            "teams": [int(0 < self.rules.adversaries <= agent) for agent in range(self.agents)],
            "groups": [roles.index(role) for role in each],
            "observation_sizes": sizes,
        }
        lengths = [role.moves + words * role.speaks for role in each]
        self.is_continuous = flag("continuous_actions", continuous_actions)
        if self.is_continuous:
            self.actions = spaces.Box(0, 1, (max(lengths),), np.float32)
            declared["action_sizes"] = lengths
        else:
            tables = [_one_hot_actions(role, words, max(lengths)) for role in each]
            self.actions, self._table, self._starts = len(tables[0]), tables[0], None
            if len({(role.moves, role.speaks) for role in roles}) > 1:  # a table for each agent
                self.actions, self._table = tuple(map(len, tables)), np.concatenate(tables)
                self._starts = np.cumsum([0, *self.actions[:-1]])
        self.declared = declared

    def agent_names(self) -> list[str]:
        return [f"{role.name}_{i}" for role in self.roles for i in range(role.agents)]

    def ranges(self, steps: int) -> Ranges:
        return {} if self.rules.adversaries else returns(-math.inf, 0)

    def blank(self, count: int) -> w.State:
        return w.State(
            position=np.zeros((count, self.rules.bodies, 2)),
            velocity=np.zeros((count, self.agents, 2)),
            force=np.zeros((count, self.agents, 2)),
            goal=np.zeros((count, 2), np.int64),
            message=np.zeros((count, self.agents, self.rules.words)),
        )

    def understood(self, actions: NDArray[Any]) -> NDArray[Any]:
        if self.is_continuous:
            return actions
        return self._table.take(actions if self._starts is None else actions + self._starts, 0)

    def _speech(self, state: w.State) -> list[str]:
        """Name the loudest word of each speaker by a letter."""
        each = zip(self.agent_names(), self.rules.speech, state.message, strict=True)
        return [
            f"{name} says {chr(ord('A') + message.argmax()) if message.any() else 'nothing'}"
            for name, speech, message in each
            if speech >= 0
        ]

    def text(self, state: w.State) -> str:
        names = self.agent_names()
        names += [f"landmark_{i}" for i in range(self.rules.bodies - self.agents)]
        each = zip(names, state.position, strict=True)
        lines = [f"{name} at ({x:.2f}, {y:.2f})" for name, (x, y) in each]
        lines += [f"goal: {names[goal]}" for goal in state.goal[: self.rules.goals]]
        return "\n".join(lines + self._speech(state))

    def _colours(self, state: w.State) -> list[str]:
        """Return each body's colour. An agent that is being guided has that of its goal."""
        from marl_arenas.core import canvas as c

        rules, goals = self.rules, state.goal[: self.rules.goals]
        if rules.colours.any():
            palette = [c.RED, c.GREEN, c.BLUE]
            guided = [palette[goal - self.agents] for goal in goals[::-1]]
            return [c.WALL] * (self.agents - len(guided)) + guided + palette
        agents = [c.RED if x < rules.adversaries else c.BLUE for x in range(self.agents)]
        return agents + [
            c.GREEN if x in goals else c.WALL for x in range(len(agents), rules.bodies)
        ]

    def picture(self, state: w.State) -> "Image":
        """The view holds all bodies. Its white square runs from -1 to 1, and tails show speed."""
        from marl_arenas.core import canvas as c

        rules, colours = self.rules, self._colours(state)
        half = max(LEAST_SHOWN, (abs(state.position).max(1) + rules.radius).max() + 0.05)
        caption = "; ".join(self._speech(state)) or type(self).__name__.lower()
        board = c.Canvas(2 * half, 2 * half, PIXELS / (2 * half), caption)
        board.box(0, 0, 2 * half, 2 * half, "#f1f1f1")
        board.box(half - 1, half - 1, 2, 2, c.PAPER, c.FAINT)
        for at in half + np.array([-0.5, 0, 0.5]):
            board.line((at, half - 1), (at, half + 1), fill="#ececec")
            board.line((half - 1, at), (half + 1, at), fill="#ececec")
        places = half + state.position * [1, -1]
        radius = np.maximum(rules.radius, LEAST_RADIUS * 2 * half / PIXELS)
        for agent, velocity in enumerate(state.velocity * [1, -1]):
            for age in (3, 2, 1):
                x, y = places[agent] - age * 0.6 * w.DT * velocity
                faded = c.tint(colours[agent], 0.4 - 0.1 * age)
                board.disc(x, y, radius[agent] * (1 - 0.12 * age), faded)
        for agent, (x, y) in enumerate(places[: self.agents]):
            board.disc(x, y, radius[agent], colours[agent], c.PAPER)
        for body in range(self.agents, rules.bodies):  # last, as an agent would hide them
            x, y = places[body]
            if body < rules.solid:
                board.disc(x, y, radius[body], colours[body])
            else:
                board.tile(x, y, 2 * radius[body], colours[body], c.PAPER)
        return board.finished()


def _one_hot_actions(role: Role, words: int, length: int) -> NDArray[np.float64]:
    """Return [choices, length]: each discrete action, 5 * word + move, as a continuous one."""
    choices = np.arange(max(1, role.moves) * (words if role.speaks else 1))
    word, move = np.divmod(choices, max(1, role.moves))
    table = np.zeros((len(choices), length))
    if role.moves:
        table[choices, move] = 1
    if role.speaks:
        table[choices, role.moves + word] = 1
    return table
