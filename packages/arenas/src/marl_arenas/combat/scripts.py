"""Scripted policies, which act through the same (k, u, v) as a learner. All work on a batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from marl_arenas.combat.field import NONE, REACH, SIDE, Rules, State
from marl_arenas.combat.rules import THREAT

Floats = NDArray[np.float64]

STRIDE, WALL_MARGIN, TETHER, SAFE = 64, 32, 128, 200
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
ESCAPES = STRIDE * np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=-1)


def polar(k: Floats, offsets: Floats) -> Floats:
    """Return (k, u, v) for offsets [..., 2] in units of the reach. Longer ones are cut to it."""
    dx, dy = np.moveaxis(offsets, -1, 0)
    return np.stack([k, np.arctan2(dx, dy) / np.pi, np.minimum(2 * np.hypot(dx, dy) - 1, 1)], -1)


class Scene:
    """A batch as the scripts look at it. Enemies are numbered from 0 here."""

    def __init__(self, rules: Rules, state: State, is_polar: bool) -> None:
        self.is_polar = is_polar
        self.rules, self.state, allies = rules, state, rules.allies
        self.ours, self.theirs = state.place[:, :allies], state.place[:, allies:]
        self.life, self.slots = state.life[:, allies:], np.arange(len(state.life))[:, None]
        self.apart = np.where(self.life[:, None] > 0, state.apart[:, :allies, allies:], np.inf)
        self.gaps = self.apart - rules.radius[:allies, None] - rules.radius[allies:]
        self.nearest = self.apart.argmin(-1)  # [E, N]
        self.on_ground = (state.life > 0) & (state.partner == NONE) & ~rules.carrier

    def towards(self, points: Floats, k: Any) -> Floats:
        offsets = (points - self.ours) / REACH
        k = np.broadcast_to(np.where(k, 1.0, -1.0), offsets.shape[:2])
        if self.is_polar:
            return polar(k, offsets)
        return np.dstack([k, offsets / np.linalg.norm(offsets, axis=-1, keepdims=True).clip(min=1)])

    def attacking(self, targets: NDArray[np.int64]) -> Floats:
        """Unarmed units stay where they are."""
        armed = self.rules.damage[: self.rules.allies] > 0
        return self.towards(
            np.where(armed[:, None], self.theirs[self.slots, targets], self.ours), armed
        )

    def escapes(self, tethered: bool) -> Floats:
        """Return for each ally the point that is farthest from its nearest enemy."""
        points = self.ours[:, :, None] + ESCAPES  # [E, N, 16, 2]
        scores = np.linalg.norm(points - self.theirs[self.slots, self.nearest][:, :, None], axis=-1)
        if tethered:  # else the runner would drag the enemy out of the others' range
            others = self.on_ground[:, None, : self.rules.allies] & ~np.eye(
                self.rules.allies, dtype=bool
            )
            count = others.sum(-1, keepdims=True)
            centres = others @ self.ours / count.clip(min=1)
            strayed = np.linalg.norm(points - centres[:, :, None], axis=-1) - TETHER
            scores -= 0.5 * strayed.clip(min=0) * (count > 0)
        scores[(abs(points - SIDE / 2) > SIDE / 2 - WALL_MARGIN).any(-1)] = -np.inf
        return self.ours + ESCAPES[scores.argmax(-1)]  # type: ignore[no-any-return]


def closest(scene: Scene) -> Floats:
    return scene.attacking(scene.nearest)


def weakest(scene: Scene) -> Floats:
    """Of equally weak enemies, attack the nearest to our centre."""
    living = scene.state.life[:, : scene.rules.allies, None] > 0
    centre = (scene.ours * living).sum(1, keepdims=True) / living.sum(1, keepdims=True).clip(min=1)
    keys = (
        np.linalg.norm(scene.theirs - centre, axis=-1),
        np.where(scene.life > 0, scene.life, np.inf),
    )
    return scene.attacking(np.lexsort(keys)[:, :1])


def no_overkill(scene: Scene) -> Floats:
    """In turn, each attacks the enemy in range with the least life left after the shots so far."""
    rules, slots, left, targets = (
        scene.rules,
        scene.slots[:, 0],
        scene.life.copy(),
        scene.nearest.copy(),
    )
    armour = np.where(scene.life > rules.health[rules.allies :], 0, rules.armour[rules.allies :])
    for ally in range(rules.allies):
        open_to = (scene.gaps[:, ally] <= rules.range[ally]) & (left > 0)
        best = np.lexsort((scene.apart[:, ally], np.where(open_to, left, np.inf)))[:, 0]
        targets[:, ally] = np.where(open_to.any(1), best, targets[:, ally])
        fires = open_to.any(1) & scene.on_ground[:, ally] & (scene.state.cooldown[:, ally] == 0)
        left[slots, best] -= fires * rules.hits[ally] * (rules.damage[ally] - armour[slots, best])
    return scene.attacking(targets)


def kite(scene: Scene) -> Floats:
    """Flee from the nearest enemy while being its prey, and else attack it."""
    prey = scene.state.prey[:, scene.rules.allies :][scene.slots, scene.nearest]
    gaps = np.take_along_axis(scene.gaps, scene.nearest[..., None], -1)
    flees = (prey == np.arange(scene.rules.allies))[..., None] & (gaps < THREAT)
    return np.where(flees, scene.towards(scene.escapes(tethered=True), False), closest(scene))


def ferry(scene: Scene) -> Floats:
    """Each carrier follows a cargo of its own, lifts it from danger, and sets it down far away."""
    rules, actions = scene.rules, closest(scene)
    points, holds = scene.ours.copy(), np.zeros(actions.shape[:2], np.bool_)
    escapes, carriers = scene.escapes(tethered=False), np.flatnonzero(rules.carrier)
    for carrier, cargo in zip(carriers, np.flatnonzero(rules.cargo[: rules.allies]), strict=False):
        loaded = scene.state.partner[:, carrier] != NONE
        points[:, carrier] = np.where(loaded[:, None], escapes[:, carrier], scene.ours[:, cargo])
        near = scene.apart[:, carrier].min(-1) < SAFE
        holds[:, carrier] = np.where(loaded, near, scene.gaps[:, cargo].min(-1) < THREAT)
    actions[:, carriers] = scene.towards(points, holds)[:, carriers]
    return actions


SCRIPTS = {
    "closest": closest,
    "weakest": weakest,
    "no-overkill": no_overkill,
    "kite": kite,
    "ferry": ferry,
}
