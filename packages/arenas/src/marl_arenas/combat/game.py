"""The combat game's options, its statistics, and how it looks."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.combat import field as f
from marl_arenas.combat import observe, rules, scripts, units
from marl_arenas.core.checks import flag, one_of
from marl_arenas.core.game import Game, Kernels, Ranges

if TYPE_CHECKING:
    from PIL.Image import Image

FRONT, NEIGHBOURS = 160, 5  # the first line's distance from the middle; of a local reward
LONGEST_LINE = f.SIDE - 2 * (rules.SHIFT + rules.JITTER)
PIXELS, LEAST_SHOWN, BORDER = 480, 420, 50


class Combat(Game):
    """Our units are the agents. Each enemy attacks the nearest of ours that is on the ground.

    Args:
        scenario: `zergling`, `zealot`, `5v5`, `15v16` or `dropships`.
        allies: In its place, a list of units' names, or a dict from names to counts.
        enemies: Likewise.
        units: More units, or changes to the known ones: by name, the fields of `units.Unit`.
        reward: `local` counts the five nearest of each side, and `global` all.
        loading: Whether carriers can load.
        aim: How an action names its point: by `polar` or by `cartesian` coordinates.
    """

    kernels = Kernels(rules.reset, rules.step, observe.observe)
    actions, max_cycles = spaces.Box(-1, 1, (3,), np.float32), 200
    reports, render_fps = f.COUNTS, 8

    def __init__(
        self,
        scenario: str = "5v5",
        allies: Any = None,
        enemies: Any = None,
        units: Mapping[str, Mapping[str, Any]] | None = None,
        reward: str = "local",
        loading: bool = True,
        aim: str = "polar",
    ) -> None:
        self.is_polar = one_of("aim", aim, ["polar", "cartesian"]) == "polar"
        self.names, ours, theirs = _sides(scenario, allies, enemies, units)
        self.agents, everyone = len(ours), ours + theirs
        if not any(unit.damage for unit in ours) or any(unit.carrier for unit in theirs):
            raise ValueError("the allies need an armed unit, and no enemy may be a carrier")
        fields = {name: np.array([getattr(x, name) for x in everyone]) for name in ours[0]._fields}
        kinds = {"hits": np.int64, "cooldown": np.int64, "carrier": np.bool_, "cargo": np.bool_}
        fields = {name: values.astype(kinds.get(name, float)) for name, values in fields.items()}
        is_local = one_of("reward", reward, ["local", "global"]) == "local"
        self.rules = f.Rules(
            allies=self.agents,
            neighbours=NEIGHBOURS if is_local else len(everyone),
            loading=flag("loading", loading),
            start=np.concatenate([_lined_up(ours, -1), _lined_up(theirs, 1)]),
            full=fields["health"] + fields.pop("shield"),
            **fields,
        )
        # The arena's diagonal, or an overlap.
        widest = max(6.0, 2 * fields["radius"].max() / f.REACH)
        self.observed = spaces.Box(-widest, widest, (observe.SIZE,), np.float32)

    def ranges(self, steps: int) -> Ranges:
        return {name: [0, 1 if name == "won" else math.inf] for name in self.reports}

    def blank(self, count: int) -> f.State:
        each = count, len(self.names)
        return f.State(
            place=np.zeros((*each, 2)),
            life=np.zeros(each),
            cooldown=np.zeros(each, np.int64),
            slowed=np.zeros(each, np.bool_),
            partner=np.zeros(each, np.int64),
            apart=np.zeros((*each, each[1])),
            order=np.zeros((count, self.agents, each[1]), np.uint16),
            prey=np.zeros(each, np.int64),
            shot=np.zeros(each, np.int64),
            move=np.zeros((*each, 2)),
            lost=np.zeros(each),
            counts=np.zeros((count, len(f.COUNTS))),
        )

    def understood(self, actions: NDArray[Any]) -> NDArray[Any]:
        return actions if self.is_polar else scripts.polar(actions[..., 0], actions[..., 1:])

    def info(self, state: f.State) -> dict[str, NDArray[Any]]:
        counts = dict(zip(f.COUNTS, state.counts.T.copy(), strict=True))
        return counts | {"alive": state.life[:, : self.agents] > 0}

    def scripts(self, seed: int) -> dict[str, Any]:
        return {
            name: lambda state, script=script: script(
                scripts.Scene(self.rules, state, self.is_polar)
            )
            for name, script in scripts.SCRIPTS.items()
        }

    @staticmethod
    def statistics(info: Mapping[str, Any]) -> dict[str, float]:
        """Pool the counts at the ends of some episodes. A share of nothing is NaN."""
        mean = {name: float(np.mean(info[name])) for name in f.COUNTS}
        mean["calm"] = mean["unit_steps"] - mean["threatened"]

        def share(part: str, whole: str) -> float:
            return mean[part] / mean[whole] if mean[whole] else math.nan

        return {name: mean[name] for name in ("won", "taken", "loads")} | {
            "contact": share("contacts", "unit_steps"),
            "flee_contrast": share("fled_threatened", "threatened") - share("fled_calm", "calm"),
            "wounded": share("wounded", "wounded_steps"),
            "overkill": share("overkill", "dealt"),
            "rescue": share("rescues", "loads"),
        }

    def _caption(self, state: f.State) -> str:
        ours, theirs = np.split(state.life > 0, [self.agents])
        return f"{ours.sum()} of ours against {theirs.sum()}" + "; won" * bool(state.counts[f.WON])

    def text(self, state: f.State) -> str:
        each = zip(self.names, state.life, state.place, strict=True)
        lines = [f"{name}: {life:g} at ({x:.0f}, {y:.0f})" for name, life, (x, y) in each]
        return "\n".join([self._caption(state), *lines])

    def picture(self, state: f.State) -> "Image":
        """The view follows the living. Lines are shots, and a ring is a carrier."""
        from marl_arenas.core import canvas as c

        living = np.flatnonzero(state.life > 0)
        shown = state.place[living] if len(living) else state.place
        side = max(LEAST_SHOWN, np.ptp(shown, axis=0).max() + 2 * BORDER)
        corner, zoom = (shown.min(0) + shown.max(0) - side) / 2, PIXELS / side
        board, places = (
            c.Canvas(PIXELS, PIXELS, 1, self._caption(state)),
            (state.place - corner) * zoom,
        )
        first, last = ((np.array([[0], [f.SIDE]]) - corner) * zoom).clip(0, PIXELS)
        board.box(0, 0, PIXELS, PIXELS, c.WALL)
        board.box(first[0], first[1], last[0] - first[0], last[1] - first[1], c.PAPER)
        for x, y in ((np.arange(0, f.SIDE, 64)[:, None] - corner) * zoom).clip(first, last):
            board.line((x, first[1]), (x, last[1]), fill="#ececec")
            board.line((first[0], y), (last[0], y), fill="#ececec")
        colours = [c.BLUE] * self.agents + [c.RED] * (len(places) - self.agents)
        for unit in np.flatnonzero(state.shot != f.NONE):
            board.line(places[unit], places[state.shot[unit]], fill=colours[unit])
        for unit in living:
            (x, y), radius = places[unit], zoom * max(4, self.rules.radius[unit])
            if self.rules.carrier[unit]:
                board.disc(x, y, zoom * 22, None, colours[unit])
                continue
            board.disc(
                x, y, radius, colours[unit] if state.partner[unit] == f.NONE else c.PALE_BLUE
            )
            board.write(x, y, self.names[unit][:1].upper(), c.PAPER, max(6, round(1.2 * radius)))
            for share, colour in (
                (1, c.FAINT),
                (state.life[unit] / self.rules.full[unit], c.GREEN),
            ):
                board.box(x - radius, y - radius - 5, 2 * radius * share, 2.5, colour)
        return board.finished()


def _sides(
    scenario: str, allies: Any, enemies: Any, own: Any
) -> tuple[list[str], list[units.Unit], list[units.Unit]]:
    usual, known = (
        units.SCENARIOS[one_of("scenario", scenario, units.SCENARIOS)],
        units.catalogue(own),
    )
    ours = units.line_up("allies", usual[0] if allies is None else allies, known)
    theirs = units.line_up("enemies", usual[1] if enemies is None else enemies, known)
    return list(map(str, ours + theirs)), [known[x] for x in ours], [known[x] for x in theirs]


def _lined_up(side: list[units.Unit], direction: int) -> NDArray[np.float64]:
    """Stand in one column, and in more behind it if that would not fit."""
    spacing = max(32, 3 * max(unit.radius for unit in side))
    longest = 1 + int(LONGEST_LINE // spacing)
    column, row = np.divmod(np.arange(len(side)), longest)
    depth = FRONT + spacing * column
    if depth.max() > f.SIDE / 2 - rules.JITTER:
        raise ValueError(f"{len(side)} units that stand {spacing:g} apart do not fit in the arena")
    along = spacing * (row - (np.bincount(column)[column] - 1) / 2)
    return f.SIDE / 2 + np.stack([direction * depth, along], axis=-1)
